"""A case's rollouts as evidence: which of them still count, and how each one came out."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from saddler_git.model.steps import Rollout
from saddler_git.search.default.odds import GOOD, HIT, MISS, MUTE, NOTHING, Tally
from saddler_git.search.default.record import Changes, Record


class Row(NamedTuple):
    rollout: Rollout
    score: float
    held: Changes
    """The patches in the tree that it ran on."""
    outcome: Tally = NOTHING


class Group(NamedTuple):
    """Patches that the rows cannot tell apart, and the outcomes with them and without."""

    patches: Changes
    inside: Tally
    outside: Tally


class Reading:
    """Rows, judged by one label and one bar."""

    def __init__(self, rows: Sequence[Row], record: Record) -> None:
        self._record = record
        names = [record.name(row.rollout) for row in rows]
        seen = [
            (len(row.held), names.count(name), place, name)
            for place, (row, name) in enumerate(zip(rows, names, strict=True))
            if name and row.held <= record.kept
        ]
        self.label = max(seen)[-1] if seen else None
        """The one that was seen nearest to the working parent, or else most often."""
        self._bar = _bar([row.score for row in rows], record)
        # A failure with another name may have come first, and hidden this one.
        self.rows = [
            Row(row.rollout, row.score, row.held, self.outcome(row.rollout))
            for row, name in zip(rows, names, strict=True)
            if name in (None, self.label)
        ]

    def outcome(self, rollout: Rollout) -> Tally:
        label = self._record.label.get(rollout.key)
        if label is not None and label == self.label:
            return HIT
        if (rollout.score or 0.0) >= self._bar:
            return GOOD
        return MUTE if label is None else MISS

    def split(self, patches: Changes) -> list[Group]:
        groups = [patches] if patches else []
        for held in dict.fromkeys(row.held for row in self.rows):
            groups = [part for group in groups for part in (group & held, group - held) if part]
        return [
            Group(
                group,
                total(row.outcome for row in self.rows if group <= row.held),
                total(row.outcome for row in self.rows if not group <= row.held),
            )
            for group in groups
        ]


def scored(record: Record, case: str) -> list[Row]:
    """Those of committed trees. A lost score is dropped on the seed, and 0 on any other tree."""
    rollouts = record.rollouts.get(case, ())
    if all(rollout.score is None for rollout in rollouts):
        return []
    return [
        Row(rollout, rollout.score or 0.0, held)
        for rollout in rollouts
        if (held := record.held.get(rollout.tree)) is not None
        and (held or rollout.score is not None)
    ]


def total(outcomes: Iterable[Tally]) -> Tally:
    listed = list(outcomes)
    return Tally(listed.count(GOOD), listed.count(HIT), listed.count(MISS), listed.count(MUTE))


def _bar(scores: Sequence[float], record: Record) -> float:
    """A good score passes, or is clearly above the case's worst: from 0.2 to 0.5 is a fix too."""
    pass_score, grain = record.history.started.pass_score, record.grain
    passing = pass_score if pass_score < 1 else 1 - grain / 2
    if not scores:
        return passing
    return min(passing, max(min(scores) + grain, (min(scores) + max(scores)) / 2))
