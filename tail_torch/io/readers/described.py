"""A column that the user lists in the state: numbers, dates or categories, with gaps."""

from collections.abc import Hashable
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tail_torch.errors import require
from tail_torch.io.episodes import UNKNOWN_CATEGORY, Column
from tail_torch.io.labels import meaning
from tail_torch.io.readers import cells, dates
from tail_torch.io.readers.sheet import Sheet

NO_READING = rf"^({cells.MISSING}|[-–—?.])$"
WITH_UNIT = r"^[+-]?[$€£¥]? ?[+-]?\d[\d,.' \x{a0}\x{202f}]*(?:[%$€£¥°\pL][\pL/²³]{0,5})?$"
CODES = "If the column holds codes, list it in demos.columns.categories"


class Described:
    """A log decides each column's `kind`. Its rows, and new cases later, then get `numbers`."""

    def __init__(self, sheet: Sheet, key: str):
        self._sheet, self._title, self._column = sheet, sheet.title(key), sheet.columns[key]
        nested = pa.types.is_nested(self._column.type)
        require(not nested, f"{sheet.source}: the column {self._title!r} holds lists")

    @cached_property
    def _measured(self) -> np.ndarray | None:
        return cells.measurements(self._column)

    @cached_property
    def _cells(self) -> cells.Cells:
        return cells.Cells.of(self._column)

    @cached_property
    def _dates(self) -> list[np.ndarray]:
        texts = self._cells.texts
        return dates.readings(pc.if_else(cells.matches(texts, NO_READING), "", texts))

    def kind(self, name: str, coded: bool) -> Column:
        """What most of its filled cells are. A slip among numbers must not make them categories."""
        coded = coded or self._column.type == pa.bool_()
        if not coded and self._measured is not None and not np.isnan(self._measured).all():
            return Column(name)
        texts, places = self._cells
        counts = np.bincount(places, minlength=len(texts))
        require(
            counts[~cells.missing(texts)].any(),
            f"{self._sheet.source}: the column {self._title!r} is empty",
        )
        filled = ~cells.matches(texts, NO_READING)
        if not coded and filled.any():
            half = counts[filled].sum() / 2
            if counts[~np.isnan(cells.numbers(texts))].sum() > half:
                return Column(name)
            if counts[~np.isnan(self._dates[0])].sum() > half:
                return Column(name, dates=True)
            units = pc.replace_substring_regex(texts.filter(filled), r"[^\pL]", "").unique()
            amounts = cells.matches(texts, WITH_UNIT)
            if len(units) == 1 and filled.sum() > 1 and amounts[filled].all():
                self._refuse_any(amounts, f"has a unit or a separator. Save plain numbers. {CODES}")
        return Column(name, self._categories(counts))

    def _categories(self, counts: np.ndarray) -> list[str]:
        """Each in its commonest spelling."""
        texts, spellings = cells.unguarded(self._cells.texts), dict[Hashable, str]()
        order = cells.natural_order(texts)
        order = order[(-counts[order]).argsort(kind="stable")]
        for text in texts.take(order[~cells.missing(self._cells.texts)[order]]).to_pylist():
            spellings.setdefault(meaning(text), text)
        names = pa.array(spellings.values(), pa.string())
        return names.take(cells.natural_order(names)).to_pylist()

    def numbers(self, column: Column) -> np.ndarray:
        """[N], with NaN where a cell is missing."""
        if column.categories is not None:
            return self._codes(column)
        if not column.dates and self._measured is not None and not np.isinf(self._measured).any():
            return self._measured
        texts, places = self._cells
        filled = ~cells.matches(texts, NO_READING)
        if column.dates:
            values, *others = self._dates
            self._refuse_any(filled & np.isnan(values), f"is not a date like the others. {CODES}")
            for other in others:
                self._refuse_any(filled & (other != values), dates.AMBIGUOUS)
        else:
            values = cells.numbers(texts)
            self._refuse_any(cells.thousands_or_decimals(texts), cells.TWO_WAYS)
            self._refuse_any(filled & ~np.isfinite(values), f"is not a number. {CODES}")
        return values[places]

    def _codes(self, column: Column) -> np.ndarray:
        texts, places = self._cells
        known = {meaning(name): code for code, name in enumerate(column.categories or ())}
        names = cells.unguarded(texts).to_pylist()
        codes = np.array([known.get(meaning(name), UNKNOWN_CATEGORY) for name in names], float)
        codes[(codes == UNKNOWN_CATEGORY) & cells.matches(texts, f"^({cells.MISSING})$")] = np.nan
        return codes[places]

    def _refuse_any(self, wrong: np.ndarray, fault: str) -> None:
        if wrong.any():
            row, text = self._cells.first(wrong)
            raise self._sheet.refusal(row, f"the {self._title} {text[:100]!r} {fault}")
