"""What a user says about a log, where the file does not say it itself."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any

from tail_torch.errors import InputError, require, require_choice

LISTS = "state", "action", "categories"


@dataclass(frozen=True)
class ColumnNames:
    """The keys under `demos.columns`. None takes the usual names, and "" takes no column."""

    episode: str | None = None
    step: str | None = None
    state: str | Sequence[str] | None = None
    """One column that names the state, or a list of the columns that describe it."""
    action: str | Sequence[str] | None = None
    terminated: str | None = None
    truncated: str | None = None
    categories: Sequence[str] = ()
    """The state's columns whose numbers are codes, and so have no order."""

    def __post_init__(self) -> None:
        for field in fields(self):
            object.__setattr__(self, field.name, _checked(field.name, getattr(self, field.name)))
        require(self.state != "", "demos.columns.state must name a column")
        require(
            self.described or not self.categories,
            "demos.columns.categories needs a list of columns in demos.columns.state",
        )

    @classmethod
    def of(cls, given: Mapping[str, Any] | None) -> "ColumnNames":
        require(isinstance(given, Mapping | None), f"demos.columns must hold keys, not {given!r}")
        for key in given or ():
            require_choice("a key of demos.columns", key, [field.name for field in fields(cls)])
        return cls(**(given or {}))

    @property
    def described(self) -> Sequence[str]:
        """The columns that describe the state, if it is a list of them."""
        return () if isinstance(self.state, str) else self.state or ()


def _checked(key: str, given: Any) -> str | tuple[str, ...] | None:
    """As text, since a command line turns a title such as 2024 into a number."""
    listed = isinstance(given, Sequence) and not isinstance(given, str) and key in LISTS
    if given is None:
        return () if key == "categories" else None
    titles = given if listed else [given]
    kind = "a column's name" + " or a list of them" * (key in LISTS)
    require(
        all(isinstance(title, str) or type(title) in (int, float) for title in titles)
        and (titles or key == "categories"),
        f"demos.columns.{key} must be {kind}, not {given!r}",
    )
    single = key != "categories" and len(titles) == 1 and not (listed and key == "state")
    return str(titles[0]) if single else tuple(map(str, titles))


@dataclass(frozen=True)
class Layout:
    columns: ColumnNames = ColumnNames()
    encoding: str | None = None
    """Of a text file that is neither UTF-8 nor UTF-16."""
    sheet: str | None = None
    """Of a workbook."""

    def __post_init__(self) -> None:
        for key in "encoding", "sheet":
            if getattr(self, key) is not None:
                object.__setattr__(self, key, str(getattr(self, key)))
        try:
            "".encode(self.encoding or "utf-8")
        except (LookupError, ValueError) as error:
            fault = f"demos.encoding must be an encoding such as cp1252, not {self.encoding!r}"
            raise InputError(fault) from error
