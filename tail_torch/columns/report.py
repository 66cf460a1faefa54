"""`report.html`: one page that says what a policy over columns does, and how far to trust it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from tail_torch.columns.charts import Markup, bar, percent, table, tag
from tail_torch.columns.explanation import importances, rules
from tail_torch.columns.findings import Findings
from tail_torch.columns.sections import recovered_reward, thin_places
from tail_torch.io.archive import replacing
from tail_torch.io.episodes import Column
from tail_torch.randomness import generator
from tail_torch.tabular.agreement import agreement_scores

MOST_CASES = 5000
MOST_WORK = 100_000
"""Cases × columns, for which the policy is asked again."""
MOST_COLUMNS, MOST_ACTIONS = 12, 30
PARTS = {
    "tree": "one decision tree",
    "forest": "a forest of trees",
    "additive": "smooth curves",
    "networks": "small networks",
    "reward": "planning for the recovered reward",
    "table": "the table of states",
}
STYLE = Markup("""
body { font: 15px/1.45 system-ui, sans-serif; color: #222; max-width: 900px; margin: 2em auto;
  padding: 0 1em; overflow-wrap: anywhere }
h2 { font-size: 1.15em; margin: 1.5em 0 .2em } p { margin: .4em 0 }
table { border-collapse: collapse; margin: .4em 0 }
th, td { text-align: left; padding: .25em 1.4em .25em 0; border-bottom: 1px solid #ddd }
td div div + div::before { content: "and "; color: #777 }
th, .measure { white-space: nowrap } td:not(:first-child) { min-width: 5em }
.bar { display: inline-block; width: 90px; height: .7em; margin-right: .6em; background: #e6e6e6 }
.bar span { display: block; height: 100%; background: #0072b2 }
.note { border-left: 4px solid #e69f00; background: #fdf5e3; padding: .4em .8em }
figure { display: inline-block; width: 215px; margin: .4em 10px .4em 0 }
figcaption { font-weight: 600 } svg { font-size: 11px; overflow: visible }
footer { margin-top: 1.5em; color: #666; font-size: .9em }
""")


@dataclass(frozen=True)
class Subject:
    """The first seed's policy, and all that is known of it."""

    columns: Sequence[Column]
    actions: Sequence[str]
    findings: Findings
    chances: Callable[[np.ndarray, np.ndarray | None], np.ndarray]
    """States [N, D] and their steps → [N, A]."""
    episodes: int
    seeds: Sequence[int]
    notes: Sequence[str]
    states: np.ndarray | None = None
    """[S, D] all that the task has, if it lists them."""


def write_report(subject: Subject, path: Path) -> None:
    findings, columns = subject.findings, list(subject.columns)
    decisions, stream = findings.decisions, generator(subject.seeds[0], "report")
    if findings.steps is not None:
        decisions, columns = (
            decisions.with_column(findings.steps),
            [*columns, Column("step (from 0)")],
        )

    def advise(values: np.ndarray) -> np.ndarray:
        steps = None if findings.steps is None else values[:, -1]
        return subject.chances(values[:, : len(subject.columns)], steps).argmax(1)

    cases = decisions.sample(min(MOST_CASES, MOST_WORK // len(columns)), stream)
    found = rules(replace(cases, actions=advise(cases.values)), columns, stream)
    shares = importances(cases.values, cases.weights, advise, stream)
    ranked = np.argsort(-shares, kind="stable")[:MOST_COLUMNS]
    own = {place: columns[place] for place in ranked if place < len(subject.columns)}
    body = [
        tag("h1", "What the policy does, and how far to trust it"),
        *_agreement(subject),
        tag("h2", "The policy as a few rules"),
        tag(
            "p",
            "These rules give the policy's advice in ",
            tag("b", percent(sum(rule.cases * rule.agreement for rule in found))),
            " of the logged cases. They summarise the policy, which decides more finely.",
        ),
        table(
            ["If all of these hold", "advise", "Share of cases", "The policy agrees"],
            [
                [
                    tag("div", *(tag("div", phrase) for phrase in rule.conditions or ["always"])),
                    tag("b", subject.actions[rule.action]),
                    percent(rule.cases),
                    bar(rule.agreement),
                ]
                for rule in sorted(found, key=lambda rule: (rule.action, -rule.cases))
            ],
        ),
        tag("h2", "Which columns matter"),
        tag("p", "How often the advice changes if one column is taken from another logged case."),
        table(
            ["Column", "The advice changes"], [[columns[at].name, bar(shares[at])] for at in ranked]
        ),
        *thin_places(own, findings.decisions.values, subject.states),
        *recovered_reward(own, subject.actions, subject.states, findings.reward),
        _footer(subject),
    ]
    head = Markup('<meta charset="utf-8"><meta name="viewport" content="width=device-width">')
    page = tag("head", head, tag("title", "Policy report"), tag("style", STYLE)), tag("body", *body)
    with replacing(path) as scratch:
        scratch.write_text(f"<!doctype html>\n{tag('html', *page, lang='en')}\n", "utf-8")


def _agreement(subject: Subject) -> list[Markup]:
    findings = subject.findings
    taken, found = findings.recalls()
    parts = [tag("p", note, class_="note") for note in subject.notes]
    if not taken.any():
        return parts
    low, high = agreement_scores([findings.held_out])["held_out_agreement_interval"][0].tolist()
    advised = np.bincount(findings.advised, minlength=len(taken))
    commonest = subject.actions[int(taken.argmax())]
    summary = tag(
        "p",
        f"The policy imitates an expert, from {subject.episodes:,} logged episodes. It was tested "
        f"on {taken.sum():,} decisions, each held out from the fit that judged it. It ",
        tag("b", f"agreed with the expert in {percent(found.sum() / taken.sum())}"),
        f" of them (95% interval: {percent(low)} to {percent(high)})."
        if low <= high
        else " of them.",
        f" Always choosing the commonest action, “{commonest}”, would agree "
        f"in {percent(taken.max() / taken.sum())}.",
    )
    rows = [
        [
            subject.actions[action],
            f"{taken[action]:,} times",
            bar(found[action] / taken[action]),
            bar(found[action] / advised[action]) if advised[action] else "never advised",
        ]
        for action in np.argsort(-taken, kind="stable")[:MOST_ACTIONS]
        if taken[action]
    ]
    header = (
        "Action",
        "The expert took it",
        "The policy did too (recall)",
        "When advised, it was right",
    )
    return [summary, *parts, tag("h2", "Each action, in held-out decisions"), table(header, rows)]


def _footer(subject: Subject) -> Markup:
    ranked = sorted(subject.findings.weights.items(), key=lambda part: -part[1])
    listed = ", ".join(
        f"{PARTS[name]} ({weight:.0%})" for name, weight in ranked if weight >= 0.005
    )
    seed = f" This page describes seed {subject.seeds[0]}." * (len(subject.seeds) > 1)
    return tag(
        "footer",
        f"By how well each predicted held-out decisions, the policy mixes {listed}. Agreement "
        f"shows how well it copies the expert, not how good the expert is.{seed}",
    )
