"""Learning from a log alone whose states are columns."""

import copy

import numpy as np

from tail_torch.columns.decisions import FOLDS, Decisions, nearness_of_end, steps_of
from tail_torch.columns.findings import ColumnResult, Findings
from tail_torch.columns.log import Log
from tail_torch.columns.mixture import fit_mixture, likelihoods, quick_chances, slip_rate
from tail_torch.columns.novelty import Familiar
from tail_torch.columns.policy import Adviser, Clock, ColumnPolicy
from tail_torch.randomness import Streams

LEAST_GAIN = 0.5
"""The nats of held-out likelihood that the step must bring."""
MOST_ERRORS = 1.5


def learn_from_log(log: Log, streams: Streams) -> ColumnResult:
    learned = [_learn(log, run, stream) for run, stream in enumerate(streams.generators)]
    advisers, findings = zip(*learned, strict=True)
    episodes = log.episodes
    policy = ColumnPolicy(
        list(streams.seeds), log.columns, episodes.action_names, advisers, episodes.first_step
    )
    return ColumnResult(policy, findings=findings)


def _learn(log: Log, run: int, stream: np.random.Generator) -> tuple[Adviser, Findings]:
    episodes = log.of_run(run)
    categorical = np.array([column.categories is not None for column in log.columns])
    decisions = Decisions.of(
        episodes.states, categorical, episodes.actions, log.choices, episodes.lengths, stream
    )
    twin = copy.deepcopy(stream)  # So that both trials draw the same samples.
    seen, chances, clock = decisions, quick_chances(decisions, stream), None
    steps = steps_of(episodes.lengths)
    if episodes.counted_steps and steps.any():
        timed = decisions.with_column(nearness_of_end(steps, log.horizon))
        timed_chances = quick_chances(timed, twin)
        if _is_better(timed_chances, chances, decisions.held_out):
            seen, chances, clock = timed, timed_chances, Clock(log.horizon, int(np.median(steps)))
    slip = slip_rate(chances, decisions.held_out.actions)
    mixture, chances = fit_mixture(seen, slip, stream)
    doubt = max(slip, 1 / (len(decisions) + 2))  # No log can make an action certain.
    adviser = Adviser(mixture, doubt, clock, Familiar.of(decisions, stream))
    used = None if clock is None else steps
    return adviser, Findings(decisions, used, chances.argmax(1), mixture.weights)


def _is_better(chances: np.ndarray, others: np.ndarray, held: Decisions) -> bool:
    """With many episodes the gain must also be clear of its error. Five cannot show that much,
    and a policy without a step that it needs blames the columns for what the last steps caused."""
    if not len(held):
        return False
    own, theirs = np.log(likelihoods(np.stack([chances, others]), held.actions, 0))
    gains = np.bincount(np.unique(held.stretches, return_inverse=True)[1], own - theirs)
    errors = np.clip((len(gains) - FOLDS) / 20, 0, MOST_ERRORS)
    return gains.sum() > LEAST_GAIN + errors * gains.std() * len(gains) ** 0.5
