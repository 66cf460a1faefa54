"""How each episode of a log finished, from what the file says and what known dynamics tell.

Both functions return each episode's last state, or UNOBSERVED, and whether it ended there.
"""

import numpy as np

from tail_torch.io.episodes import CUT_OFF, ENDED, UNSTATED, Episodes, ended_early
from tail_torch.io.support import Support
from tail_torch.tabular.space import Space
from tail_torch.trajectories import UNOBSERVED


def stated_endings(
    episodes: Episodes, space: Space, finals: np.ndarray, insist: bool
) -> tuple[np.ndarray, np.ndarray]:
    """From the file alone. Unless we `insist`, nothing is assumed where it does not tell."""
    ended = _ended_early(episodes, space)
    if insist:
        _require_stated(episodes, episodes.lengths < space.horizon)
        fault = "it ended, but the task's episodes cannot"
        episodes.refuse_any(ended & (not space.absorbing), fault)
    if not space.absorbing and not insist:  # It stays in the state that the log shows it end in.
        return finals, ended & episodes.has_final
    finals = np.where(episodes.endings == ENDED, UNOBSERVED, finals)
    return np.where(ended, space.own_states, finals), ended


def told_endings(
    episodes: Episodes,
    support: Support,
    states: np.ndarray,
    actions: np.ndarray,
    finals: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """`states` and `actions` are those of each episode's last step."""
    space, has_final = support.space, episodes.has_final
    last_steps = episodes.lengths - 1, states, actions
    short, stated = episodes.lengths < space.horizon, _ended_early(episodes, space)
    exits, only_exit, may_go_on = support.exits(*last_steps)
    must_end = ~has_final & (exits > 0) & ~may_go_on
    if space.absorbing:
        # The table leads to the extra state where the log shows the one that the episode ended in.
        terminal = has_final & (exits > 0) & ~support.allows(*last_steps, finals.clip(0))
        ended = stated | must_end | terminal & (episodes.endings != CUT_OFF)
        finals = np.where(ended, space.own_states, finals)
    else:
        finals = np.where(~has_final & (stated | must_end) & (exits == 1), only_exit, finals)
        ended = support.sinks[finals] & (finals != UNOBSERVED)
        unplaced = short & (stated | must_end) & ~ended
        episodes.refuse_any(
            unplaced & ~has_final & (exits > 1),
            "it ended, in one of several absorbing states: add a last row with that state",
        )
        episodes.refuse_any(
            unplaced,
            "it ended, but its last step does not lead to an absorbing state of the MDP "
            "(one that no action leaves)",
        )
    _require_stated(episodes, short & ~ended & ~has_final & (exits > 0))
    return finals, ended


def _ended_early(episodes: Episodes, space: Space) -> np.ndarray:
    return ended_early(episodes.endings == ENDED, episodes.lengths, space.horizon)


def _require_stated(episodes: Episodes, unclear: np.ndarray) -> None:
    episodes.refuse_any(
        unclear & (episodes.endings == UNSTATED) & (episodes.columns is None),
        "it stops before the horizon. The file does not say whether it ended or was cut off, and "
        "no dynamics tell: add `terminated`, true on the last row of each episode that ended "
        "and false elsewhere. If a column such as `done` means that, set "
        "demos.columns.terminated=done",
    )
