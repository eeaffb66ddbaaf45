"""`accept`: a change goes through the five gates, the free one first."""

from contextlib import suppress
from dataclasses import dataclass, field
from statistics import fmean

from msgspec.structs import replace

from saddler_git.engine.measurements import open_scheduler
from saddler_git.engine.prices import quote, usual_usd
from saddler_git.engine.progress import Progress
from saddler_git.engine.rollouts import RolloutScheduler
from saddler_git.engine.store import RunStore
from saddler_git.model.cases import SPLITS
from saddler_git.model.comparison import compare
from saddler_git.model.errors import OutOfBudget
from saddler_git.model.money import Budget
from saddler_git.model.text import counted, one_line
from saddler_git.review.base_settings import Terms, terms_for
from saddler_git.review.change import Change, change_of
from saddler_git.review.cost import cost
from saddler_git.review.limits import within_limits
from saddler_git.review.must_pass import TRIES, must_pass
from saddler_git.review.pairing import Pairing
from saddler_git.review.result import Gate, Review, joined
from saddler_git.stats.acceptance import Decision, Draw, SequentialTest
from saddler_git.stats.rules import Rule, Ruling

PASSES = 3
LEAST_PAIRS = 20
"""Three passes over a handful of cases could not show even a flip that never wavers."""
_HUMAN = Gate("human", None, "manual", "Nothing is merged for you: read the diff.")
_APART = (
    "One side of the first pass is from an earlier call. If the model has changed since, that "
    "can hide a drop: delete `.git/saddler/_measured-*` to measure it again."
)


@dataclass(frozen=True)
class Request:
    """Two revisions or candidates, and how to judge the second against the first."""

    base: str
    head: str
    rule: Rule = "improves"
    budget: Budget = field(default_factory=Budget)
    jobs: int | None = None
    allow_cases: bool = False
    usd: float | None = None
    """What a rollout has cost elsewhere, for the quote."""


def review(store: RunStore, request: Request, progress: Progress) -> Review:
    change = change_of(store, request.base, request.head)
    with terms_for(store, change, request.jobs, request.allow_cases) as terms:
        return _Hearing(request, change, terms, progress).review(store)


class _Hearing:
    def __init__(self, request: Request, change: Change, terms: Terms, progress: Progress) -> None:
        self._request, self._change, self._terms, self._progress = request, change, terms, progress
        self._components, self._settings = terms.components, terms.components.project.settings

    def review(self, store: RunStore) -> Review:
        if self._terms.before == self._terms.after:
            same = Ruling("accepted", "The trees are identical.")
            needs_gain = self._request.rule != "no-regression"
            function = replace(same, verdict="rejected") if needs_gain else same
            return self._found(function=function, independent=same, limits=same, cost=same)
        if (limits := within_limits(self._terms)).verdict != "accepted":
            return self._found(limits=limits)
        if broken := self._verify():
            return self._found(function=broken, limits=limits)
        return self._measured(store, limits)

    def _verify(self) -> Ruling | None:
        """A check that the base fails too says nothing of the change."""
        runner = self._components.runner
        if (output := runner.verify(self._terms.after)) and not runner.verify(self._terms.before):
            return Ruling("rejected", f"`verify` fails: {one_line(output)}")
        return None

    def _measured(self, store: RunStore, limits: Ruling) -> Review:
        request, gates, cases = self._request, self._settings.gates, self._components.cases
        paired, dev = cases.ids["train"] + cases.ids["dev"], set(cases.ids["dev"])
        marked = [case.id for case in cases.of(*SPLITS) if case.must_pass]
        usual = max(LEAST_PAIRS, PASSES * len(paired))
        most = request.budget.rollouts or 2 * usual + TRIES * len(marked)
        # Stored pairs are free, so a small limit does not stop them from being read again.
        pairs = max(usual, (request.budget.rollouts or 0) // 2)
        budget = replace(request.budget, rollouts=most)
        with open_scheduler(store, self._components, budget, self._progress) as scheduler:
            pairing = Pairing(scheduler, self._terms.before, self._terms.after)
            first_pass = [Draw(case, 0) for case in paired]
            self._quote(scheduler, len(paired), pairing.unpaid(first_pass), most)
            apart = pairing.is_apart(first_pass)
            acceptance = SequentialTest(paired, dev, request.rule, gates.alpha, pairs, apart)
            decision = acceptance.decide(pairing.measure)
            if not (decision.fixed or decision.regressed):
                # An agent that runs some other copy of the harness would never regress.
                with suppress(OutOfBudget):
                    scheduler.prove(self._terms.before)
            independent = [decision.dev] if dev else []
            if marked:
                independent.append(must_pass(marked, pairing, self._settings.search.pass_score))
        found = self._found(
            function=decision.rule,
            independent=joined(independent or [Ruling("accepted", "There is no dev case.")]),
            limits=limits,
            cost=cost(gates.cost, pairing.before, pairing.after) if pairing.before else None,
        )
        notes = (*found.notes, _APART) if apart else found.notes
        return replace(
            self._scored(found, pairing, decision), spend=scheduler.budget_guard.spend, notes=notes
        )

    def _quote(self, scheduler: RolloutScheduler, cases: int, unpaid: int, most: int) -> None:
        say, price = self._progress.say, self._request.usd or self._settings.run.price
        usd = usual_usd(scheduler.ledger.rollouts.values(), price)
        say(f"One pass over {counted(cases, 'case')}: {quote(unpaid, usd, 'new rollout')}.")
        if self._request.rule != "matched":
            say(f"With fresh pairs of those that differ, at most {quote(most, usd)}.")

    def _scored(self, found: Review, pairing: Pairing, decision: Decision) -> Review:
        scores = compare(pairing.before, pairing.after, self._settings.search.pass_score)
        return replace(
            found,
            pairs=len(scores.after),
            base_score=fmean(fmean(c.before) for c in scores.cases) if scores.cases else None,
            head_score=fmean(fmean(c.after) for c in scores.cases) if scores.cases else None,
            fixed=decision.fixed,
            regressed=decision.regressed,
            cases=scores.cases,
            dropped=scores.dropped,
            invalid=scores.invalid,
            limit=decision.limit,
        )

    def _found(self, **rulings: Ruling | None) -> Review:
        gates = [
            Gate.of(name, ruling)
            if (ruling := rulings.get(name))
            else Gate(name, None, "skipped", "Not measured.")
            for name in ("function", "independent", "limits", "cost")
        ]
        return Review(
            verdict=joined(filter(None, rulings.values())).verdict,
            rule=self._request.rule,
            base=self._change.base,
            head=self._change.head,
            gates=(*gates, _HUMAN),
            notes=self._terms.notes,
        )
