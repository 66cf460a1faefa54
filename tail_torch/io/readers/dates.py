"""Dates and times in cells, as days since 1970."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

MONTHS = "jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"
PART = r"\d{1,4}|[a-z]{3,9}"
MOMENT = (
    rf"^(?:(?P<first>{PART})[-/. ]+(?P<second>{PART})(?:[-/., ]+(?P<third>\d{{1,4}}))?)??"
    r"(?:(?:^|[t, ]+)(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<seconds>\d\d(?:\.\d+)?))?"
    r" ?(?P<half>[ap]m)? ?(?:z|utc|(?P<sign>[+-])(?P<hours>\d\d):?(?P<minutes>\d\d)?)?)?$"
)
ORDERS = (0, 1, 2), (2, 1, 0), (2, 0, 1)  # Where the year, the month and the day stand.
AMBIGUOUS = "can be read in more than one order. Save the dates as year-month-day: 2024-02-01"
MICROSECONDS_A_DAY = 86_400e6


def readings(texts: pa.Array) -> list[np.ndarray]:
    """The days under each order of year, month and day that fits the most texts; NaN if unfit.

    Nothing is guessed: `01/02/2024` has two readings, unless another text rules one out.
    """
    for zone in None, "UTC":
        try:
            moments = pc.if_else(pc.equal(texts, ""), None, texts).cast(pa.timestamp("us", zone))
            return [moments.cast(pa.int64()).to_numpy(False) / MICROSECONDS_A_DAY]
        except pa.ArrowInvalid:
            continue
    parts = pc.extract_regex(pc.utf8_lower(texts), MOMENT)
    fields = dict(zip(parts.type.names, parts.flatten(), strict=True))
    time = _time(fields)
    timed = pc.not_equal(fields["hour"], "").fill_null(False).to_numpy(False)
    undated = pc.equal(fields["first"], "").fill_null(False).to_numpy(False)
    date = [fields[name] for name in ("first", "second", "third")]
    options = [_days(date, order) + time for order in ORDERS]
    options.append(np.where(timed & undated, time, np.nan))
    fewest = min(np.isnan(days).sum() for days in options)
    return [days for days in options if np.isnan(days).sum() == fewest]


def _number(texts: pa.Array, default: float = np.nan) -> np.ndarray:
    digits = pc.match_substring_regex(texts, r"^\d")
    return pc.if_else(digits, texts, None).cast(pa.float64()).fill_null(default).to_numpy()


def _days(parts: list[pa.Array], order: tuple[int, int, int]) -> np.ndarray:
    years, months, days = (parts[place] for place in order)
    year, digits = _number(years), pc.binary_length(years).fill_null(0).to_numpy()
    year = np.select([digits == 4, digits == 2], [year, 1969 + (year + 31) % 100], np.nan)
    named = pc.index_in(pc.utf8_slice_codeunits(months, 0, 3), pa.array(MONTHS)).to_numpy(False) + 1
    month = np.fmax(_number(months), named)
    # `2024-03` is a month's first day. Nobody writes `24 Mar 15` with the year first.
    day = np.where((digits == 4) & (order[0] == 0), _number(days, 1), _number(days))
    fits = (month >= 1) & (month <= 12) & (day >= 1) & (year >= 1000)
    fits &= np.isnan(named) | (digits == 4) | (order[0] != 0)
    since = np.where(fits, 12 * (year - 1970) + month - 1, 0).astype(int).astype("M8[M]")
    first, following = (start.astype("M8[D]").astype(int) for start in (since, since + 1))
    return np.where(fits & (day <= following - first), first + day - 1, np.nan)


def _time(fields: dict[str, pa.Array]) -> np.ndarray:
    """As a share of a day, in UTC where a zone is given."""
    hour, minute, seconds, hours, minutes = (
        _number(fields[name], 0) for name in ("hour", "minute", "seconds", "hours", "minutes")
    )
    half, sign = (fields[name].to_numpy(False) for name in ("half", "sign"))
    hour = np.select([half == "am", half == "pm"], [hour % 12, hour % 12 + 12], hour)
    zone = np.where(sign == "-", -1, 1) * (hours + minutes / 60)
    time = (hour - zone + minute / 60 + seconds / 3600) / 24
    return np.where((hour <= 24) & (minute < 60) & (seconds < 61), time, np.nan)
