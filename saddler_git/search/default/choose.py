"""Step 2: rank what could be patched by its share of the cases times the chance of a fix."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from saddler_git.model.facts import PatternState, Rated
from saddler_git.search.default.beliefs import Belief
from saddler_git.search.default.context import Context
from saddler_git.search.default.record import Record

CONFIRMATION = 4
"""The rollouts that a verdict on a patch usually takes."""
FIRST_FIX_RATE, FIRST_FIX_RATE_WEIGHT = 0.4, 10
PATTERN_WEIGHT = 5
"""After this many attempts, a pattern's own fix rate counts as much as the run's."""
RETRY, MOST_TRIES = 0.67, 10
"""Each time that a case is shown to the optimizer makes the next time less promising."""
DISCOUNT = 0.3
"""Of one case: a pattern is known for having turned up, and so looks commoner than it is."""
UNNAMED_KIN = 2
"""Without labels a flaw's other cases are not known, but a fix reaches them all the same."""
NEGLIGIBLE = 0.01
"""Of one case: an expected gain that is not worth a patch however large the budget."""
LOOKING, ENOUGH_LOOKS = 0.45, 3
"""Rerun a doubtful case until that has cost this share of what a patch for it may waste, or until
it has failed this often."""
NEAR = 0.8
"""A doubtful target this near the best would be next, so it is rerun in the same batch."""


class Target(NamedTuple):
    pattern: str | None
    cases: tuple[Belief, ...]
    """The most promising first."""
    gain: float
    """In mean score, expected of one patch."""
    rate: float
    """The same for the price of one rollout."""
    doubtful: bool
    """Its first case should be run again before a patch is paid for."""


class FixRates:
    """How often a patch was kept, in the run and for each pattern."""

    def __init__(self, context: Context) -> None:
        self._tries: Counter[str | None] = Counter()
        self._wins: Counter[str | None] = Counter()
        for attempt in context.record.attempts:
            self._tries[attempt.pattern] += 1
            if attempt.candidate is not None:
                verdict = context.history.candidates[attempt.candidate].verdict
                self._wins[attempt.pattern] += verdict == "accepted"
        wins = self._wins.total() + FIRST_FIX_RATE * FIRST_FIX_RATE_WEIGHT
        self._overall = wins / (self._tries.total() + FIRST_FIX_RATE_WEIGHT)

    def of(self, pattern: str | None) -> float:
        wins = self._wins[pattern] + PATTERN_WEIGHT * self._overall
        return wins / (self._tries[pattern] + PATTERN_WEIGHT)


def left_after(context: Context, patches: int) -> float:
    """The spare rollouts once this many patches are written and measured."""
    return context.purse.spare(patches) - patches * CONFIRMATION


def targets(context: Context) -> list[Target]:
    """Each pattern, and each case with no label, that is worth a patch. The best comes first."""
    record = context.record
    patterns: dict[str, list[Belief]] = {}
    unnamed = []
    for case in (*record.seen, *record.unseen(record.train, _looks_at_once(context))):
        belief = context.beliefs[case]
        promising = belief.lift > NEGLIGIBLE and record.tries[case] < MOST_TRIES
        if promising and (context.may_look(belief) or belief.fails_now):
            if belief.label:
                patterns.setdefault(belief.label, []).append(belief)
            else:
                unnamed.append([belief])
    # The last patch is better bought unchecked than not at all.
    fix_rates, can_look = FixRates(context), not 0 <= left_after(context, patches=1) < 1
    found = (
        _target(context, cases, fix_rates.of(cases[0].label), can_look)
        for cases in (*patterns.values(), *unnamed)
    )
    return sorted(filter(None, found), key=lambda target: target.rate, reverse=True)


def doubtful(context: Context, ranked: Sequence[Target]) -> list[str]:
    """The cases to run before the best targets are attacked: a rollout costs less than a patch."""
    first = ranked[: context.parallel]
    mostly_sure = 2 * sum(target.doubtful for target in first) <= len(first)
    if mostly_sure and not first[0].doubtful:
        if not _fixes_spread(context.record):
            return []
        # An earlier patch may have fixed this one too, and an old trace would mislead.
        leads = (target.cases[0] for target in first if not target.doubtful)
        stale = [lead.case for lead in leads if not lead.fails_now and context.may_look(lead)]
        return stale[: int(min(left_after(context, patches=1), len(stale)))]
    doubts = [target for target in ranked if target.doubtful][: _looks_at_once(context)]
    near = sum(target.rate >= NEAR * first[0].rate for target in doubts)
    count = min(max(near, context.width), left_after(context, patches=1))
    return [target.cases[0].case for target in doubts[: int(count)]]


def record_priorities(context: Context, ranked: Sequence[Target]) -> None:
    """Record each pattern whose state or priority has changed. Priority is in points of gain."""
    history, by_name = context.history, {target.pattern: target for target in ranked}
    patched = {history.candidates[number].pattern for number in context.record.kept}
    for name, pattern in history.patterns.items():
        target = by_name.get(name)
        state: PatternState = "parked"
        priority = 0.0
        if target and (name not in patched or any(case.flaw > 1 / 2 for case in target.cases)):
            state, priority = "open", round(100 * target.gain, 2)
        elif name in patched or all(context.beliefs[s.case].fixers for s in pattern.sightings):
            state = "fixed"
        if (state, priority) != (pattern.state, pattern.priority):
            context.lab.record(Rated(name, state, priority))


def _fixes_spread(record: Record) -> bool:
    """Whether patches may be fixing cases that they were not aimed at, by the latest sign of it."""
    history = record.history
    if history.candidates[-1].verdict == "inconclusive":  # as when its parent passes too
        return True
    for rollout in reversed(history.rollouts):
        if rollout.stage == "survey" and not record.fixers.get(rollout.case):
            first = record.rollouts[rollout.case][0]
            if first.tree != rollout.tree and (first.score or 0.0) < history.started.pass_score:
                return (rollout.score or 0.0) >= history.started.pass_score
    return True


def _target(
    context: Context, cases: list[Belief], fix_rate: float, can_look: bool
) -> Target | None:
    record, price = context.record, context.purse.patch + CONFIRMATION
    cases.sort(key=lambda each: (not each.failure, -each.lift * RETRY ** record.tries[each.case]))
    lead = cases[0]
    flaw, lift = max(each.flaw for each in cases), sum(each.lift for each in cases)
    if lead.label is None:
        fix_rate *= RETRY ** record.tries[lead.case]
        lift *= 1 if record.labels.telling else UNNAMED_KIN
    else:
        lift *= 1 - DISCOUNT / len(cases)
    looks = min(LOOKING * (1 - flaw) * price, ENOUGH_LOOKS + sum(r.outcome.good for r in lead.rows))
    doubt = not lead.failure or len(lead.rows) < looks
    doubt = doubt and can_look and context.may_look(lead)
    gain = fix_rate * lift / len(record.seen)
    if fix_rate * lift < NEGLIGIBLE or not (doubt or lead.failure):
        return None
    # Two looks settle most of the doubt, and then only a real flaw is patched.
    cost = 2 + flaw * price if doubt else price
    return Target(lead.label, tuple(cases), gain, gain / cost, doubt)


def _looks_at_once(context: Context) -> int:
    """It grows with the cases seen, as does the work of choosing among them."""
    return max(context.batch, len(context.record.seen) // 20)
