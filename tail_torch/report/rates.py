"""The proven rates: worst cases of the algorithms as published, without log factors."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Rate:
    """A gap of ε takes H^horizon · S^states / ε^accuracy demonstrations, or episodes."""

    formula: str
    horizon: float
    states: float
    accuracy: float

    def slope(self, axis: str) -> float | None:
        """Of log ε against the logarithm of the setting `axis`."""
        sizes = {"env.horizon": self.horizon, "env.states": self.states}
        power = -1 if axis in ("demos.count", "algo.episodes") else sizes.get(axis)
        return None if power is None else power / self.accuracy


IN_DEMONSTRATIONS = {
    "bc": Rate("H²S/ε", 2, 1, 1),
    **dict.fromkeys(["fem", "gtal", "oal", "vail"], Rate("H²S/ε²", 2, 1, 2)),
    **dict.fromkeys(["mimic_md", "tail", "mbtail"], Rate("H^(3/2)S/ε", 1.5, 1, 1)),
}
WITHOUT_TRANSITIONS = {  # The term that is added, and leads.
    "bc": IN_DEMONSTRATIONS["bc"],
    "fem": Rate("H⁸S³A/ε⁵", 8, 3, 5),
    "gtal": Rate("H⁶S³A/ε³", 6, 3, 3),
}
IN_EPISODES = {"oal": Rate("H⁴S²A/ε²", 4, 2, 2), "mbtail": Rate("H³S²A/ε²", 3, 2, 2)}


def proven_rate(settings: Mapping[str, Any], axis: str) -> Rate | None:
    """The rate that bounds the gap of a run with these settings along `axis`, if there is one."""
    rates = (
        WITHOUT_TRANSITIONS if settings.get("algo.transitions") == "demos" else IN_DEMONSTRATIONS
    )
    rate = (IN_EPISODES if axis == "algo.episodes" else rates).get(settings["algo"])
    return rate if rate and rate.slope(axis) is not None else None
