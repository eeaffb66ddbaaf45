"""Measurements outside the search, in a journal of their own that stays on this machine."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from statistics import fmean

from msgspec.structs import replace

from saddler_git.config.project import load_project
from saddler_git.evodag.journal import Journal
from saddler_git.model.cases import Split
from saddler_git.model.dice import Dice
from saddler_git.model.errors import UsageError
from saddler_git.model.events import Tested
from saddler_git.model.money import Budget, Spend
from saddler_git.model.steps import Rollout, Trial
from saddler_git.model.text import counted
from saddler_git.model.value import Report, digest
from saddler_git.runs.bench import Bench
from saddler_git.runs.ledger import Ledger
from saddler_git.runs.meter import Meter
from saddler_git.runs.progress import Progress
from saddler_git.runs.site import Site
from saddler_git.runs.workshop import Workshop, overridden

_LEAST_LIMIT = 20
"""Three passes over a handful of cases would not cover the retries of one outage."""


def measurements(site: Site) -> Journal:
    return Journal(site.repository, f"_measured-{digest(site.config)[:8]}")


@contextmanager
def open_bench(site: Site, shop: Workshop, budget: Budget, progress: Progress) -> Iterator[Bench]:
    """A bench with a budget of its own, that finds the rollouts of earlier calls paid."""
    journal, meter = measurements(site), Meter(budget)
    _ = shop.runner  # a broken setting is refused before anything is written
    with journal.hold() as events:
        ledger = Ledger(journal, events)
        ledger.listeners.append(progress.saw)
        progress.follow(meter)
        with closing(Bench(shop, ledger, meter, progress)) as bench:
            yield bench


def match(ledger: Ledger, *trees: str) -> list[int]:
    """The places of some trees among all measured here, which no later call moves.

    Repeats that are drawn from it belong to these trees together. A rollout that was stored for
    another comparison could date from another model, or be the luck that prompted the change.
    """
    measured = list(dict.fromkeys([*(r.tree for r in ledger.rollouts.values()), *trees]))
    return sorted(map(measured.index, trees))


class CaseScore(Report, frozen=True):
    id: str
    score: float | None
    feedback: str


class Evaluation(Report, frozen=True):
    commit: str
    split: Split
    score: float
    """The mean over cases, with an invalid rollout scored 0."""
    invalid: int
    cases: tuple[CaseScore, ...]
    spend: Spend


def evaluate(
    site: Site, revision: str, split: Split, budget: Budget, jobs: int | None, progress: Progress
) -> Evaluation:
    """Score one revision under the working tree's settings and cases, and HEAD's judge."""
    repository, commit = site.repository, site.commit(revision)
    project = overridden(load_project(repository.root, site.config), run={"jobs": jobs})
    tree, seed = repository.tree_of(commit), repository.tree_of(repository.resolve("HEAD"))
    with Workshop(repository, project, seed) as shop:
        if not (cases := shop.cases.ids[split]):
            raise UsageError(f"There is no {split} case.", "Add cases, or pick another `--split`.")
        for note in shop.cases.notes:
            progress.say(note)
        dice = Dice(project.settings.search.random_seed, "eval")
        times = project.settings.run.repetitions
        trials = [
            Trial(tree, case, dice.repeat(split, place, time))
            for place, case in enumerate(cases)
            for time in range(times)
        ]
        budget = replace(budget, rollouts=budget.rollouts or max(3 * len(trials), _LEAST_LIMIT))
        with open_bench(site, shop, budget, progress) as bench:
            unpaid = sum(bench.stored(trial) is None for trial in trials)
            progress.say(
                f"{counted(len(cases), f'{split} case')}: {counted(unpaid, 'new rollout')}."
            )
            if split == "test":
                bench.ledger.write(Tested(tree=tree, cases=shop.digests["the test cases"]))
            rollouts = bench.run(trials, "eval")
    per_case = [rollouts[start : start + times] for start in range(0, len(rollouts), times)]
    return Evaluation(
        commit,
        split,
        fmean(rollout.score or 0.0 for rollout in rollouts),
        sum(rollout.score is None for rollout in rollouts),
        tuple(map(_case_score, per_case)),
        bench.meter.spend,
    )


def _case_score(rollouts: list[Rollout]) -> CaseScore:
    valid = any(rollout.score is not None for rollout in rollouts)
    worst = min(rollouts, key=lambda rollout: rollout.score or 0.0)
    mean = fmean(rollout.score or 0.0 for rollout in rollouts)
    return CaseScore(worst.case, mean if valid else None, worst.feedback)
