"""What patches do to failure patterns: fix the one that they were written for, or bring a new one.

Both are judged on the pattern's own cases, by whether the pattern shows with a patch and without.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from math import exp, log, prod
from statistics import fmean

from saddler_git.search.default.observations import Observations, Selection
from saddler_git.search.default.priors import Priors

_Rows = list[tuple[Selection, bool]]
"""The rollouts of one case: the changes in each one's tree, and whether the pattern showed."""


@dataclass
class Fix:
    """The evidence on whether a patch fixes the pattern that it was written for."""

    rollouts: dict[str, int] = field(default_factory=dict)
    """Each case that had the pattern on the patch's parent, and how often it ran with the patch."""
    if_fixed: float = 0.0
    if_memorised: float = 0.0
    """The log of how much likelier the rollouts are then than if the patch does nothing."""
    chance: float = 0.0
    worth: float = 0.0
    """The mean score that fixing the pattern adds."""

    def kinds(self, shares: Sequence[float]) -> list[float]:
        """The chances that the patch fixes its pattern, memorises its cases, or does neither."""
        logs = (self.if_fixed, self.if_memorised, 0.0)
        return _chances([log(share) + each for share, each in zip(shares, logs, strict=True)])


@dataclass
class NewPattern:
    """A pattern whose cases have shown it only on patched trees."""

    name: str
    cases: list[str]
    loss: float
    suspects: dict[int, float]
    """The chance that each change brought it. What is left is the chance that the seed has it."""


class PatternEffects:
    def __init__(self, seen: Observations, priors: Priors) -> None:
        self._seen, self._priors = seen, priors
        self.cases = seen.patterns()
        sizes = [len(cases) for cases in self.cases.values()]
        self.by_name = seen.names_are_free and 4 * sum(n for n in sizes if n > 1) > sum(sizes)
        """Every failure is named, and names are shared rather than each case's own words. A
        pattern then shows when a failure has its name. Otherwise it shows when its case fails."""
        self._aimed: dict[str | None, set[int]] = defaultdict(set)
        self._shown_to: dict[str, set[int]] = defaultdict(set)
        for number, change in enumerate(seen.changes):
            self._aimed[change.pattern].add(number)
            for case in change.shown:
                self._shown_to[case].add(number)
        self._rows = {
            pattern: {case: self._outcomes(case, pattern) for case in cases}
            for pattern, cases in self.cases.items()
        }
        self._recurs = self._recurrence()
        self._gain = (1 - priors.misnamed) * (1 - priors.still_fails)
        train = [each for each in seen.rollouts.values() if each[0].split == "train"]
        failing = sum(any(map(seen.failed, each)) for each in train)
        self._case_share = max(failing / max(len(seen.named_cases), 1), 1) / max(len(train), 1)
        """The share of all cases that one named case stands for."""
        self.fixes: dict[int, Fix] = {}
        self._weigh_fixes()
        self.new = list(filter(None, map(self._new_pattern, self.cases))) if self.by_name else []

    @property
    def narrow_fixes(self) -> float:
        """How many patches are all but sure to have fixed a pattern of several cases."""
        return sum(fix.chance**3 for fix in self.fixes.values() if len(fix.rollouts) > 1)

    def is_fixed(self, pattern: str, case: str, tree: Selection) -> float:
        """The chance that a patch in the tree has taken the pattern from the case."""
        patches = self._aimed[pattern] & tree
        if self.by_name:
            patches = patches.difference(*(held for held, s in self._rows[pattern][case] if s))
        return 1 - prod(1 - self.fixes[n].chance for n in patches if n in self.fixes)

    def unseen_break(self, change: int) -> tuple[float, float]:
        """The chance that a patch brings a pattern that has not shown yet, and the loss if so."""
        if not self.by_name:
            return 0.0, 0.0  # nothing would name it, so it counts towards the general effect
        priors = self._priors
        expected = priors.reach * self._recurs * len(self._seen.changes[change].train_cases)
        # Reach varies between patches, so a clean pass is less telling than a Poisson count.
        odds = priors.breaks / (1 - priors.breaks) * (1 + expected / 3) ** -3
        return odds / (1 + odds), priors.reach * self._gain

    def worth(self, cases: float) -> float:
        """Of fixing so many cases. A pattern that was picked for being seen is a little rarer."""
        return max(cases - self._priors.misnamed, 0) * self._case_share * self._gain

    def _outcomes(self, case: str, pattern: str | None) -> _Rows:
        seen, name = self._seen, pattern if self.by_name else None
        return [
            (seen.trees[r.tree], name in seen.names.get(r.key, ()) if name else seen.failed(r))
            for r in seen.rollouts.get(case, ())
        ]

    def _recurrence(self) -> float:
        """How often a case that has shown a pattern shows it again, unless it was patched."""
        again = []
        for pattern, cases in self._rows.items():
            for rows in cases.values():
                shows = [showed for held, showed in rows if not held & self._aimed[pattern]]
                again += shows[shows.index(True) + 1 :][:2] if True in shows else []
        strength = 2 * self._priors.strength
        return (sum(again) + strength * (1 - self._priors.misnamed)) / (len(again) + strength)

    def _weigh_fixes(self) -> None:
        """The share of each kind of patch is learnt from all of them, and then judges each."""
        priors = self._priors
        guess = shares = [priors.fixes, priors.memorises, 1 - priors.fixes - priors.memorises]
        for number, change in enumerate(self._seen.changes):
            if change.pattern is not None and change.pattern in self.cases:
                self.fixes[number] = fix = self._fix(number, change.pattern)
                fix.chance = fix.kinds(guess)[0]
        for _ in range(8):
            kinds = [fix.kinds(shares) for fix in self.fixes.values()]
            shares = [priors.strength * g + sum(k[i] for k in kinds) for i, g in enumerate(guess)]
        for fix in self.fixes.values():
            fix.chance = fix.kinds(shares)[0]

    def _fix(self, number: int, pattern: str) -> Fix:
        priors, change, fix = self._priors, self._seen.changes[number], Fix()
        parent = self._seen.trees[change.before]
        # A pattern of one case is that case's cause, unless the name itself strayed.
        misnamed = priors.misnamed if len(self.cases[pattern]) > 1 else priors.stray
        if_fixed = priors.stray if self.by_name else priors.still_fails
        for case, rows in self._rows[pattern].items():
            # Another patch for the same pattern or case could be the one that did it.
            rivals = (self._aimed[pattern] | self._shown_to[case]) - parent - {number}
            before = [s for held, s in rows if number not in held and not held & rivals]
            if True not in before or self.is_fixed(pattern, case, parent) > 0.5:
                continue
            before.remove(True)  # the failure that put the case in the pattern is no evidence
            after = [s for held, s in rows if number in held and not held & rivals]
            ratio = self._likelihood(after, if_fixed) / self._likelihood(
                after, self._recurs, before
            )
            ratio = misnamed + (1 - misnamed) * ratio
            fix.rollouts[case] = len(after)
            fix.if_fixed += log(ratio)
            if case in change.shown:  # memorising explains a case only if it now passes
                fails = [failed for held, failed in self._outcomes(case, None) if number in held]
                fix.if_memorised += log(ratio if 2 * sum(fails) < len(fails) else min(ratio, 1))
        fix.worth = self.worth(len(fix.rollouts)) * self._rise(number, fix.rollouts) / self._gain
        return fix

    def _rise(self, number: int, cases: Iterable[str]) -> float:
        """How much more often the cases pass with the patch. A few cases lean on the usual gain."""
        rises = []
        for case in cases:
            rows = self._outcomes(case, None)
            if after := [failed for held, failed in rows if number in held]:
                before = [failed for held, failed in rows if number not in held]
                # Part of a pass is added before, since the case was chosen for having failed.
                chosen = self._priors.misnamed
                rises.append(sum(before) / (len(before) + chosen) - fmean(after))
        strength = self._priors.strength / 2
        return max((sum(rises) + strength * self._gain) / (len(rises) + strength), self._gain / 2)

    def _new_pattern(self, pattern: str) -> NewPattern | None:
        priors, likelihood = self._priors, self._likelihood
        fixers = {n for n in self._aimed[pattern] if self.fixes[n].chance > 0.5}
        new: dict[str, _Rows] = {}
        suspects: set[int] = set()
        for case, rows in self._rows[pattern].items():
            showing = [held for held, showed in rows if showed]
            if (
                showing
                and not self._was_masked(case, pattern)
                and (always_there := frozenset.intersection(*showing))
            ):
                new[case] = [(held, showed) for held, showed in rows if showed or not held & fixers]
                suspects |= always_there
        if not new:
            return None
        # A pattern of the seed could have shown late, above all one that it is known to have.
        prior = priors.breaks / priors.strength
        prior *= priors.misnamed if len(new) < len(self.cases[pattern]) else 1
        log_odds = dict.fromkeys(sorted(suspects), log(prior))
        for rows in new.values():
            anyway = likelihood((showed for _, showed in rows), self._recurs)
            for number in log_odds:
                brought = likelihood((s for held, s in rows if number in held), self._recurs)
                brought *= likelihood(
                    (s for held, s in rows if number not in held), priors.stray / 4
                )
                log_odds[number] += log(priors.misnamed + (1 - priors.misnamed) * brought / anyway)
        chances = dict(zip(log_odds, _chances([*log_odds.values(), 0.0]), strict=False))
        return NewPattern(pattern, list(new), self.worth(len(new) + 1), chances)

    def _was_masked(self, case: str, pattern: str) -> bool:
        """The case first failed under another pattern, whose fix may have let this one show."""
        names = self._seen.names.get(self._seen.rollouts[case][0].key, ())
        return any(name in self.cases and name != pattern for name in names)

    def _likelihood(
        self, shows: Iterable[bool], rate: float, earlier: Sequence[bool] = ()
    ) -> float:
        """Of these outcomes of one case, whose own rate is only known to be near `rate`."""
        strength = self._priors.strength
        yes, total, chance = strength * rate + sum(earlier), strength + len(earlier), 1.0
        for showed in shows:
            chance *= (yes if showed else total - yes) / total
            yes, total = yes + showed, total + 1
        return max(chance, 1e-100)


def _chances(log_weights: Sequence[float]) -> list[float]:
    most = max(log_weights)
    weights = [exp(each - most) for each in log_weights]
    total = sum(weights)
    return [weight / total for weight in weights]
