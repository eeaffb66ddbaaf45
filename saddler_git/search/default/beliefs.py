"""What each case's rollouts say about the working parent.

They are weighed under every *story*: the case has no flaw, it always had one, a kept patch fixed
it, or a kept patch broke it. Choosing, confirming, probing and bisecting all read these weights.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import Literal, NamedTuple

from saddler_git.model.steps import Rollout
from saddler_git.search.default.odds import (
    GOOD,
    HIT,
    LABELS,
    MISS,
    MUTE,
    NOTHING,
    Nature,
    Tally,
    forecast,
    likelihood,
    moved_on,
)
from saddler_git.search.default.record import NO_CHANGES, Changes, Record
from saddler_git.search.default.rows import Reading, scored, total

AIMED, INCIDENTAL = 0.7, 0.035
"""The chance that a kept patch fixed an untried case of its own pattern, or of no known one."""
BREAKS = 0.01
"""The chance that a given patch breaks a given case."""
TAINT = 0.35
"""The prior odds that a withdrawn patch made a difference to a case. High: to err costs little."""
REMEMBERED = 60
"""Rollouts of a case. More would only add time, and run the likelihood out of range."""


class Story(NamedTuple):
    kind: Literal["sound", "flawed", "fixed", "broken"]
    patches: Changes
    """Those that could have fixed or broken it. The rollouts cannot tell them apart."""
    flawed: Tally
    sound: Tally
    weight: float

    @property
    def open(self) -> bool:
        return self.kind in ("flawed", "broken")


class Fit(NamedTuple):
    """The chance of some rollouts of a child."""

    unchanged: float
    """If it does nothing for the case."""
    cured: float
    """And of a flaw, if it cures that."""
    sound: float
    """And of no flaw to cure."""

    @property
    def ratio(self) -> float:
        """How much likelier they are if the child cures whatever flaw there is."""
        return (self.cured + self.sound) / self.unchanged


class Belief:
    """About one case, since the last patch that was kept for it.

    The stories cover the kept patches that it was run with. So a new patch leaves most beliefs
    standing, and only adds to `stale`.
    """

    def __init__(self, case: str, record: Record) -> None:
        self.case, self._record = case, record
        self.nature = Nature(record.deterministic, record.labels.telling, record.labels.stray)
        rows = scored(record, case)
        self.touched = NO_CHANGES.union(*(row.held for row in rows))
        """The patches whose being kept or not bears on it."""
        self.fixers = record.kept.intersection(record.fixers.get(case, ()))
        rows = [row for row in rows if self.fixers <= row.held][-REMEMBERED:]
        reading = Reading(rows, record)
        self.label = reading.label
        if tainted := self._tainted(reading):
            reading = Reading([row for row in rows if not row.held & tainted], record)
        self.label, self.rows, self.outcome = reading.label, reading.rows, reading.outcome
        self.tested = record.kept & NO_CHANGES.union(*(row.held for row in self.rows))
        self._groups = reading.split(self.tested - self.fixers)
        self.stories = self._stories()
        """Weighed, so that they add up to 1."""
        self._flaw = sum(story.weight for story in self.stories if story.open)
        self._stale = NO_CHANGES, 0.0
        self._passes = self._lift = 0.0
        for story in self.stories:
            known = (self.nature, story.flawed, story.sound)
            cured = forecast(*known, NOTHING, GOOD)
            passes = forecast(*known, GOOD, NOTHING) if story.open else cured
            self._passes += story.weight * passes
            self._lift += story.weight * (cured - passes)

    @property
    def stale(self) -> float:
        """The chance that its flaw, if it has one, was fixed by a patch that it has not met."""
        kept = self._record.kept
        if kept is not self._stale[0]:
            self._stale = kept, self._chance_fixed(kept - self.tested) if self.rows else 0.0
        return self._stale[1]

    @property
    def flaw(self) -> float:
        """The chance that the working parent has a flaw that fails this case."""
        return self._flaw * (1 - self.stale)

    @property
    def lift(self) -> float:
        """How much more often the case would pass with its flaw cured, if it has one."""
        return self._lift * (1 - self.stale)

    @property
    def looks(self) -> int:
        """Rollouts of the working parent, invalid ones too."""
        return self._record.runs[self._record.history.head.tree, self.case]

    @property
    def fails_now(self) -> bool:
        """It was seen to fail on the working parent itself."""
        tree = self._record.history.head.tree
        return any(row.rollout.tree == tree and not row.outcome.good for row in self.rows)

    @cached_property
    def failure(self) -> Rollout | None:
        """The latest that the optimizer could be shown: it holds no patch that the parent lacks."""
        wanted = (HIT,) if self.label else (MISS, MUTE)
        for row in reversed(self.rows):
            if row.outcome in wanted and row.held <= self.tested and row.rollout.score is not None:
                return row.rollout
        return None

    @cached_property
    def alarms(self) -> list[tuple[Changes, float]]:
        """Kept patches, each with how much likelier the rollouts are if one of them broke it."""
        innocent = sum(story.weight for story in self.stories if story.kind != "broken")
        ratios = (
            (story.patches, story.weight / (BREAKS * len(story.patches)) / innocent)
            for story in self.stories
            if story.kind == "broken" and story.flawed.good < sum(story.flawed)
        )
        return [(patches, ratio) for patches, ratio in ratios if ratio > 1 / 2]

    @cached_property
    def witness(self) -> float:
        """How much the case has to lose: one that always scores 0.6 can show harm too."""
        if self.rows and not any(row.outcome.good for row in self.rows):
            return max(self._passes, min(row.score for row in self.rows))
        return self._passes

    @cached_property
    def cleared(self) -> list[tuple[Changes, int]]:
        """Kept patches, each with how often the case did as well with it as it ever has."""
        grain = self._record.grain
        level = max(max((row.score for row in self.rows), default=0.0) - grain, grain)
        well = [row.held for row in self.rows if row.score >= level]
        groups = (self.fixers, *(patches for patches, _, _ in self._groups))
        counts = ((patches, sum(patches <= held for held in well)) for patches in groups if patches)
        return [(patches, count) for patches, count in counts if count]

    def fit(self, child: Sequence[Rollout], more: Tally = NOTHING, parent: Tally = NOTHING) -> Fit:
        """Of a child's rollouts and `more` outcomes, and further outcomes of the working parent."""
        name = self._record.name
        moved = sum(name(r) not in (None, self.label) for r in child) if self.label else 0
        after = total(map(self.outcome, child)).plus(more)
        both, stale = after.plus(parent), self.stale
        flawed = cured = sound = 0.0
        for story in self.stories:
            gone = story.weight * forecast(self.nature, story.flawed, story.sound, NOTHING, both)
            if story.open:
                known, live = (self.nature, story.flawed, story.sound), story.weight * (1 - stale)
                flawed += live * forecast(*known, both, NOTHING)
                cured += live * forecast(*known, parent, after)
            sound += gone * stale if story.open else gone
        flawed /= moved_on(self.nature) ** moved
        return Fit(flawed + sound, cured, sound)

    def _stories(self) -> list[Story]:
        # A label picked for being seen is one of many that a flaw might have had.
        this_label = 1 / LABELS if self.label else 1
        flawed, priors = self._record.failing, []
        unfixed = flawed * this_label
        for patches, inside, outside in self._groups:
            fixed = unfixed * self._chance_fixed(patches)
            unfixed -= fixed
            priors += [
                Story("fixed", patches, outside, inside, fixed),
                Story("broken", patches, inside, outside, BREAKS * len(patches) * this_label),
            ]
        everything = total(row.outcome for row in self.rows)
        priors += [
            Story("sound", NO_CHANGES, NOTHING, everything, 1 - flawed),
            Story("flawed", NO_CHANGES, everything, NOTHING, unfixed),
        ]
        weights = [s.weight * likelihood(self.nature, s.flawed, s.sound) for s in priors]
        whole = sum(weights)
        return [Story(*s[:-1], weight / whole) for s, weight in zip(priors, weights, strict=True)]

    def _tainted(self, reading: Reading) -> Changes:
        """Patches since withdrawn that seem to have fixed or broken the case while they were in."""
        candidates, nature = self._record.history.candidates, self.nature
        flawed = self._record.failing
        foreign = self.touched - self._record.kept
        withdrawn = frozenset(n for n in foreign if candidates[n].verdict == "accepted")
        tainted = withdrawn.intersection(self._record.fixers.get(self.case, ()))
        for patches, inside, outside in reading.split(withdrawn):
            both = inside.plus(outside)
            changed = likelihood(nature, inside, outside)
            changed += self._chance_fixed(patches) * likelihood(nature, outside, inside)
            same = likelihood(nature, NOTHING, both) * (LABELS if self.label else 1)
            if TAINT * changed > (1 - flawed) * same + flawed * likelihood(nature, both, NOTHING):
                tainted |= patches
        return tainted

    def _chance_fixed(self, patches: Changes) -> float:
        if self.label is None:
            return 1 - (1 - INCIDENTAL) ** len(patches)
        patterns = [self._record.history.candidates[number].pattern for number in patches]
        left = (1 - AIMED) ** patterns.count(self.label)
        return 1 - left * (1 - INCIDENTAL) ** patterns.count(None)


class Beliefs(dict[str, Belief]):
    """By case: worked out when asked for, and kept until something bears on it."""

    def __init__(self, record: Record) -> None:
        super().__init__()
        self._record = record
        self._kept = NO_CHANGES
        self._premises: object = None

    def __missing__(self, case: str) -> Belief:
        return self.setdefault(case, Belief(case, self._record))

    def catch_up(self) -> None:
        record = self._record
        outdated = record.catch_up()
        if moved := self._kept ^ record.kept:
            outdated.update(case for case, belief in self.items() if belief.touched & moved)
        for case in outdated:
            self.pop(case, None)
        premises = (record.labels, record.deterministic, record.grain, record.failing)
        if premises != self._premises:
            self.clear()
        self._kept, self._premises = record.kept, premises
