"""Runs rollouts: in parallel, retried, within a budget, and never twice."""

import logging
import threading
from collections.abc import Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from functools import partial
from itertools import count
from pathlib import Path

from msgspec.structs import replace

from saddler_git.engine.breaker import Breaker
from saddler_git.engine.budget import BudgetGuard
from saddler_git.engine.components import Components
from saddler_git.engine.ledger import Ledger
from saddler_git.engine.outage_retries import retry_outages
from saddler_git.engine.progress import Progress
from saddler_git.model.steps import Outcome, Rollout, Session, Trial
from saddler_git.model.text import one_line
from saddler_git.model.value import digest

log = logging.getLogger("saddler_git")
_Done = tuple[Rollout, str]
"""A rollout and its feedback, which the journal keeps only for train cases."""


class RolloutScheduler:
    def __init__(
        self, components: Components, ledger: Ledger, budget_guard: BudgetGuard, progress: Progress
    ) -> None:
        self.components, self.ledger = components, ledger
        self.budget_guard, self._progress = budget_guard, progress
        self._settings = components.project.settings.run
        self._runner = components.runner
        self._pool = ThreadPoolExecutor(self._settings.jobs)
        self._breaker, self._closing = Breaker(components, ledger, self._control), threading.Event()
        self._warned: set[str] = set()
        self.positions = count()

    def close(self) -> None:
        self._closing.set()
        self._runner.close()
        self._pool.shutdown(cancel_futures=True)

    def stored(self, trial: Trial) -> Rollout | None:
        """The valid rollout that was paid for already, under any judge."""
        rollout = self.ledger.rollouts.get(self.components.key(trial))
        return rollout if rollout and rollout.score is not None else None

    def run(self, trials: Sequence[Trial], stage: str) -> list[Rollout]:
        """One rollout for each trial. Those that ended are stored even if this raises."""
        positions = {trial: next(self.positions) for trial in trials}
        found = {t: rollout for t in positions if (rollout := self._reuse(t))}
        missing = [trial for trial in positions if trial not in found]
        self.budget_guard.require(len(missing))
        if missing:
            self._progress.begin(stage, len(missing))
            found |= self._pay(missing, positions, stage)
        return [found[trial] for trial in trials]

    def prove(self, tree: str) -> None:
        """Raise if the agent runs another copy of the harness. This rarely needs a rollout."""
        paid, known = self.ledger.rollouts.values(), self._breaker.known_good({tree})
        shown_earlier = not self._breaker.has_scored and any(r.witnessed for r in paid)
        if not known or shown_earlier or any(r.stage == "canary" for r in paid):
            return
        trial = self._breaker.another(known)
        with self.budget_guard.admit("rollout"), self.ledger.traces.draft() as trace:
            if outcome := self._runner.prove(self.components.cases[trial.case], trial.repeat):
                self._record(trial, outcome, trace, -1, "canary")

    def _pay(
        self, trials: list[Trial], positions: dict[Trial, int], stage: str
    ) -> dict[Trial, Rollout]:
        futures: list[Future[_Done]] = []
        running: set[Future[_Done]] = set()
        ended: dict[Trial, Rollout] = {}
        while len(ended) < len(trials):
            for trial in trials[len(futures) : len(futures) + self._settings.jobs - len(running)]:
                futures.append(self._pool.submit(self._attempts, trial, positions[trial], stage))
                running.add(futures[-1])
            done, running = wait(running, return_when=FIRST_COMPLETED)
            if error := next(filter(None, (future.exception() for future in done)), None):
                wait(running)  # they are being paid for
                raise error
            while len(ended) < len(futures) and futures[len(ended)] not in running:
                rollout, output = futures[len(ended)].result()
                ended[trials[len(ended)]] = rollout
                self._breaker.see(rollout, output)
                if self._breaker.in_doubt(len(positions), len(ended) == len(trials)):
                    wait(running)
                    later = [future.result()[0] for future in futures[len(ended) :]]
                    self._breaker.examine(later, trials[-1])
                self._report(rollout, output)
        return ended

    def _attempts(self, trial: Trial, position: int, stage: str) -> _Done:
        attempt = partial(self._attempt, trial, position, stage)
        return retry_outages(attempt, self._settings.retries, self._closing)

    def _attempt(self, trial: Trial, position: int, stage: str) -> _Done:
        with self.budget_guard.admit("rollout"), self.ledger.traces.draft() as trace:
            outcome = self._runner.run(
                trial.tree, self.components.cases[trial.case], trial.repeat, trace
            )
            return self._record(trial, outcome, trace, position, stage), outcome.feedback

    def _record(
        self, trial: Trial, outcome: Outcome, trace: Path, position: int, stage: str
    ) -> Rollout:
        split = self.components.cases.split_of(trial.case)
        rollout = Rollout(
            key=self.components.key(trial),
            judge=self.components.judge(trial.case),
            tree=trial.tree,
            case=trial.case,
            repeat=trial.repeat,
            split=split,
            stage=stage,
            score=outcome.score,
            status=outcome.status,
            feedback=outcome.feedback if split == "train" else "",
            usage=outcome.usage,
            seconds=round(outcome.seconds, 3),
            witnessed=outcome.witnessed,
            position=position,
            minutes=self.budget_guard.minutes,
        )
        self.ledger.pay(rollout, trace)
        self.budget_guard.charge(rollout)
        return rollout

    def _reuse(self, trial: Trial) -> Rollout | None:
        """The stored rollout. If the judge has changed, its stored output is scored again."""
        old, judge = self.stored(trial), self.components.judge(trial.case)
        if old is None or old.judge == judge:
            return old
        with self.budget_guard.admit("judge"), self.ledger.traces.draft() as trace:
            if not self.ledger.traces.copy(old.key, trace):
                return None
            if outcome := self._runner.rescore(self.components.cases[trial.case], trace):
                key, usage = digest(old.key, judge), outcome.usage
                judged = Session(key=key, kind="judge", status="answered", usage=usage)
                self.ledger.write(judged)
                self.budget_guard.charge(judged)
        if outcome is None or outcome.score is None:
            return None
        feedback = outcome.feedback if old.split == "train" else ""
        new = replace(
            old, judge=judge, score=outcome.score, status=outcome.status, feedback=feedback
        )
        self.ledger.write(new)
        return new

    def _control(self, trial: Trial) -> Rollout:
        return self._pool.submit(self._attempts, trial, -1, "control").result()[0]

    def _report(self, rollout: Rollout, output: str) -> None:
        cause = one_line(output, 200)
        if rollout.score is None and cause not in self._warned and len(self._warned) < 5:
            self._warned.add(cause)
            log.warning(f"A rollout is invalid, and earns nothing: {cause}")
