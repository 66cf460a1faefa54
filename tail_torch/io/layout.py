"""What a user says about a log, where the file does not say it itself."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any

from tail_torch.errors import require_choice


@dataclass(frozen=True)
class ColumnNames:
    """The keys under `demos.columns`. One that is left out takes the usual names."""

    episode: str | None = None
    step: str | None = None
    state: str | Sequence[str] | None = None
    """One column that names the state, or a list of the columns that describe it."""
    action: str | Sequence[str] | None = None
    terminated: str | None = None
    truncated: str | None = None
    categories: Sequence[str] = ()
    """The state's columns whose numbers are codes, and so have no order."""

    @classmethod
    def of(cls, given: Mapping[str, Any] | None) -> "ColumnNames":
        for key in given or ():
            require_choice("a key of demos.columns", key, [field.name for field in fields(cls)])
        return cls(**(given or {}))


@dataclass(frozen=True)
class Layout:
    columns: ColumnNames = ColumnNames()
    encoding: str | None = None
    """Of a text file that is not UTF-8."""
    sheet: str | None = None
    """Of a workbook."""
