"""List the flaws that a run's cases may have, with the rollouts that bear on each.

A flaw is a cause of failure in one case, which a patch could remove or bring. Where every failure
has a name, a case may have one flaw for each name. Otherwise it has at most one.
"""

from collections import defaultdict
from collections.abc import Sequence
from enum import IntEnum
from itertools import zip_longest

import numpy as np

from saddler_git.model.steps import Rollout
from saddler_git.search.default.arrays import Array
from saddler_git.search.default.observations import Observations

_FEWEST_UNRUN = 150
"""Cases that never ran are sampled: so many, or a quarter as many as have run."""
_RECENT = 3
"""The rollouts of a case by which its next one is judged."""
_HIDDEN = -1
"""In place of an `Outcome`: a flaw that shows earlier in the rollout hid this one."""


class Outcome(IntEnum):
    """What a rollout says of a flaw."""

    PASSED = 0
    FAILED = 1
    """And its name was not looked at."""
    THIS_NAME = 2
    NO_NAME = 3
    OTHER_NAME = 4


class Relation(IntEnum):
    """Of a flaw to what a patch was written for. The patch was aimed at the last three."""

    OTHER_PATTERN = 0
    UNKNOWN = 1
    SAME_PATTERN = 2
    SHOWN = 3
    SHOWN_AND_SAME = 4


class Flaws:
    """`fresh` holds rollouts that the observations do not have yet."""

    def __init__(self, seen: Observations, fresh: Sequence[Rollout]) -> None:
        self._seen = seen
        self.patterns = seen.patterns()
        sizes = [len(cases) for cases in self.patterns.values()]
        self.by_name = seen.names_are_free and 4 * sum(n for n in sizes if n > 1) > sum(sizes)
        """Every failure on train is named, and names are shared rather than each case's own."""
        if seen.names_are_free and not self.by_name:
            self.patterns = {}
        by_case = dict(seen.rollouts)
        for rollout in fresh:
            by_case[rollout.case] = [*by_case.get(rollout.case, ()), rollout]
        self.rollouts = [rollout for each in by_case.values() for rollout in each]
        unrun = [case for case in seen.cases if case not in by_case]
        self.cases = [*by_case, *unrun[:: 1 + len(unrun) // max(len(by_case) // 4, _FEWEST_UNRUN)]]
        self.place = {case: place for place, case in enumerate(self.cases)}
        self.rollout_case = np.repeat(np.arange(len(by_case)), [*map(len, by_case.values())])
        """Each rollout's, by its place."""
        self.case: list[str] = []
        """Each flaw's."""
        self.of_pattern: dict[str, list[int]] = {name: [] for name in self.patterns}
        self._list(by_case)

    def relations(self) -> Array:
        """Flaws by patches."""
        relations = np.full((len(self.case), len(self._seen.changes)), int(Relation.UNKNOWN))
        for column, change in zip(relations.T, self._seen.changes, strict=True):
            shown = [flaw for case in change.shown for flaw in self._of_case(case)]
            same = self.of_pattern.get(change.pattern or "", [])
            if same:
                column[self.named] = Relation.OTHER_PATTERN
                column[same] = Relation.SAME_PATTERN
            column[shown] = Relation.SHOWN
            column[list(set(shown).intersection(same))] = Relation.SHOWN_AND_SAME
        return relations

    def share(self, cases: float, picked: float) -> float:
        """Of all flaws, how many have a pattern that has shown in so many cases."""
        return max(cases - 1 + picked, 0) / (int(self.named.sum()) + 1)

    def novelty(self) -> Array:
        """For each flaw: 0 if the seed has shown its name, else how many cases have that name.

        It is NaN where that says nothing, since not every failure is named.
        """
        novelty, seen = np.full(len(self.case), np.nan), self._seen
        if self.by_name:
            on_seed = (r for r in self.rollouts if not seen.trees[r.tree])
            old = {name for rollout in on_seed for name in seen.names.get(rollout.key, ())}
            for name, flaws in self.of_pattern.items():
                novelty[flaws] = 0 if name in old else len(flaws)
        return novelty

    def _of_case(self, case: str) -> range:
        place = self.place.get(case)
        return range(0) if place is None else range(*self._bounds[place : place + 2])

    def _list(self, by_case: dict[str, list[Rollout]]) -> None:
        names: dict[str, list[str]] = defaultdict(list)
        for name, cases in self.patterns.items():
            for case in cases:
                names[case].append(name)
        self._bounds = [0]
        for case in self.cases:
            own = names.get(case, [])
            for group in [[name] for name in own] if self.by_name and own else [own]:
                for name in group:
                    self.of_pattern[name].append(len(self.case))
                self.case.append(case)
            self._bounds.append(len(self.case))
        self.starts = np.array(self._bounds[:-1])
        """For each case, its first flaw."""
        self.named = np.array([case in names for case in self.case])
        self.gets_names = np.array([self.by_name and c in self._seen.train for c in self.case])
        """A further failure of its case would be named."""
        self._list_entries(by_case, names)

    def _list_entries(self, by_case: dict[str, list[Rollout]], names: dict[str, list[str]]) -> None:
        places = np.repeat(np.arange(len(self.cases)), np.diff(self._bounds))
        per_case = np.bincount(self.rollout_case, minlength=len(self.cases))
        counts = per_case[places]
        flaw, ends = np.repeat(np.arange(len(counts)), counts), counts.cumsum()
        from_end = ends[flaw] - np.arange(len(flaw))
        outcomes = np.full(len(flaw), int(Outcome.FAILED))
        for case in self._seen.named_cases.intersection(by_case) if self.by_name else ():
            for number, name in zip_longest(self._of_case(case), names.get(case, ())):
                each = self._failures(by_case[case], name)
                outcomes[ends[number] - len(each) : ends[number]] = each
        entries = np.array([flaw, per_case.cumsum()[places][flaw] - from_end, outcomes])
        self.entries = entries[:, outcomes != _HIDDEN]
        """Three rows: a flaw, a place in `rollouts`, and that rollout's `Outcome` if it failed."""
        hidden = np.bincount(flaw, (outcomes == _HIDDEN) & (from_end <= _RECENT), len(counts))
        self.visible = (1 - hidden / (1 + np.minimum(counts, _RECENT))) ** 2
        """The chance that no other flaw would hide it in its case's next rollout."""

    def _failures(self, rollouts: Sequence[Rollout], own: str | None) -> list[int]:
        """Each one's `Outcome` if it failed, for the flaw with this name."""
        outcomes = [int(Outcome.FAILED)] * len(rollouts)
        earlier, showed = set(), False
        for place, rollout in enumerate(rollouts):
            if not (names := self._seen.names.get(rollout.key)):
                continue
            if names[0] == own:
                outcomes[place], showed = Outcome.THIS_NAME, True
            elif names[0] not in self.patterns:
                outcomes[place] = Outcome.NO_NAME
            elif showed and names[0] not in earlier:
                outcomes[place] = Outcome.OTHER_NAME
            else:
                earlier.add(names[0])
                outcomes[place] = _HIDDEN
        return outcomes
