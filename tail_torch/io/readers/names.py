"""Which of a file's columns or arrays holds what: by the user's keys, or by the usual names."""

import re
import shlex
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from tail_torch.errors import InputError, require
from tail_torch.io.layout import ColumnNames

NAMES = {
    "episode": ["episode", "episode_id", "episode_index"],
    "step": ["step", "t", "timestep", "time_step", "frame_index"],
    "state": ["state", "obs", "observation", "states", "observations", "observation_state"],
    "action": ["action", "actions", "acts"],
    "terminated": ["terminated", "terminal", "terminals", "terminations"],
    "truncated": ["truncated", "timeouts", "truncations"],
    "done": ["done", "dones", "next_done"],
    "reward": ["reward", "rewards", "rews", "next_reward"],
    "successor": ["next_observations", "next_obs", "next_states"],
    "start": ["episode_starts"],
    "length": ["lengths", "episode_lengths"],
    "return": ["returns", "episode_returns"],
    "split": ["indices"],
    "group": ["group"],
}
"""The usual names of each role. The first that a file has is taken."""
KEYS = "episode", "step", "state", "action", "terminated", "truncated"
EXTRAS = "done", "reward"
"""A log is whole without these, so a fault in one of them only keeps it from being used."""
VECTORS = {"state": ["obs", *NAMES["state"]], "action": NAMES["action"]}
"""A vector's columns are one of these, followed by _0, _1, ..."""
MOST_LISTED = 40


def spelling(title: str) -> str:
    """`Wear (mm)` is `wear_mm`, and `# Obs 0` is `obs_0`."""
    words = re.split(r"\W+", unicodedata.normalize("NFKC", title).casefold())
    return "_".join(filter(None, words)) or title.strip()


@dataclass(frozen=True)
class Wanted:
    """The columns to read, by key. A key is a role, or `state_0`, `state_1`, ... for its parts."""

    named: Mapping[str, str] = field(default_factory=dict)
    """The titles that the user gave."""
    usual: Sequence[str] = ()
    """The roles to look for by their usual names."""
    needed: Sequence[str] = ()
    expected: Sequence[str] = ()
    """Roles that a file may lack, but that still tell its header from a title."""
    whole: bool = False
    """Whether to read all columns, each under its place."""
    keyed: bool = False
    """Whether the keys under `demos.columns` apply."""

    @classmethod
    def of_log(cls, given: ColumnNames, others: Sequence[str] = EXTRAS) -> "Wanted":
        named = {}
        for key in KEYS:
            if (titles := getattr(given, key)) and isinstance(titles, str):
                named[key] = titles
            elif titles:
                named |= {f"{key}_{axis}": title for axis, title in enumerate(titles)}
        usual = [key for key in KEYS if getattr(given, key) is None]
        expected = [role for role in ("episode", "state", "action") if role in usual]
        spared = "action", "episode" if given.described else None
        needed = [role for role in expected if role not in spared]
        return cls(named, [*usual, *others], needed, expected, keyed=True)

    def lacking(self, header: Sequence[str]) -> list[str]:
        found = self._candidates(header)
        keys = dict.fromkeys([*self.named, *self.needed, *self.expected])
        return [key for key in keys if key not in found and f"{key}_0" not in found]

    def suffices(self, header: Sequence[str]) -> bool:
        return not {*self.named, *self.needed}.intersection(self.lacking(header))

    def places(self, source: object, header: Sequence[str]) -> dict[str, int]:
        if not self.suffices(header):
            raise InputError(self.advice(source, header))
        places = {}
        for key, found in self._candidates(header).items():
            if len(found) == 1:
                places[key] = found[0]
            else:
                fault = f"has {len(found)} columns that stand for {self.named.get(key, key)}"
                require(key in EXTRAS, f"{source} {fault}")
        return {str(place): place for place in range(len(header))} if self.whole else places

    def _candidates(self, header: Sequence[str]) -> dict[str, list[int]]:
        spelt: dict[str, list[int]] = {}
        for place, title in enumerate(header):
            spelt.setdefault(spelling(title), []).append(place)
        found = {}
        for key, title in self.named.items():
            alike = spelt.get(spelling(title), [])
            found[key] = [place for place in alike if header[place].strip() == title] or alike
        for title in self.named.values():  # A `t` that the user lists in the state is no step.
            if spelling(title) not in KEYS:
                spelt.pop(spelling(title), None)
        for role in self.usual:
            if name := next((name for name in NAMES[role] if name in spelt), None):
                found[role] = spelt[name]
            elif stem := next((stem for stem in VECTORS.get(role, ()) if f"{stem}_0" in spelt), ""):
                parts = filter(re.compile(rf"{stem}_\d+").fullmatch, spelt)
                found |= {role + part.removeprefix(stem): spelt[part] for part in parts}
        return {key: places for key, places in found.items() if places}

    def advice(self, source: object, header: Sequence[str]) -> str:
        """What the file lacks, what it has, and the keys to type."""
        lacking = self.lacking(header)
        titles = [title.strip() for title in header if title.strip()]
        listed = ", ".join(repr(title[:60]) for title in titles[:MOST_LISTED])
        absent = " or ".join(repr(self.named[key]) if key in self.named else key for key in lacking)
        more = ", ..." * (len(titles) > MOST_LISTED)
        fault = f"{source} has no column {absent}. It has {listed or 'none'}{more}"
        if not self.keyed:
            return fault
        taken = {place for places in self._candidates(header).values() for place in places}
        free = [_typed(title) for place, title in enumerate(header) if place not in taken]
        return (
            f"{fault}. Say which is which, for example:\n"
            f"    {_example(lacking, list(filter(None, free))[:MOST_LISTED])}\n"
            "The state is what the expert saw before deciding. A column of steps or dates that "
            "orders the rows goes in demos.columns.step"
        )


def _typed(title: str) -> str:
    """As Hydra reads it back. Only letters and digits are left, so no title can act in a shell."""
    name = re.sub(r"\W", "", spelling(title))
    plain = name.isascii() and name.isidentifier()
    reserved = name in ("null", "true", "false", "inf", "nan")
    return name if not name or (plain and not reserved) else f'"{name}"'


def _example(lacking: Sequence[str], free: list[str]) -> str:
    """Logs tend to begin with the episode and to end with the action."""
    roles = dict.fromkeys(key.partition("_")[0] for key in lacking)
    values = {}
    for role in roles:
        if role != "state":
            values[role] = free.pop(-1 if role == "action" else 0) if free else "NAME"
    if "state" in roles:
        values["state"] = f"[{','.join(free) or 'NAME,NAME'}]"
    return shlex.join(f"demos.columns.{role}={value}" for role, value in values.items())
