"""`eval`: the score of one revision on one split. It compares nothing, and so claims no gain."""

import logging
from statistics import fmean

from msgspec.structs import replace

from saddler_git.config.project import load_project
from saddler_git.engine.cache_keys import split_label
from saddler_git.engine.components import Components
from saddler_git.engine.measurements import open_scheduler
from saddler_git.engine.prices import quote, usual_usd
from saddler_git.engine.progress import Progress
from saddler_git.engine.store import RunStore
from saddler_git.model.cases import Cases, Split
from saddler_git.model.dice import Dice
from saddler_git.model.errors import UsageError
from saddler_git.model.events import Tested
from saddler_git.model.money import Budget, Spend
from saddler_git.model.steps import Rollout, Trial
from saddler_git.model.text import counted, listed
from saddler_git.model.value import Report

log = logging.getLogger("saddler_git")
_LEAST_LIMIT = 20
"""The lowest default limit on rollouts, so that even a tiny split has room to retry outages."""


class CaseScore(Report, frozen=True):
    id: str
    score: float | None
    input: object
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
    store: RunStore,
    revision: str,
    split: Split,
    budget: Budget,
    jobs: int | None,
    progress: Progress,
) -> Evaluation:
    """Uses the working tree's settings and cases, and HEAD's judge."""
    repository, commit = store.repository, store.commit(revision)
    project = load_project(repository.root, store.config).overridden(run={"jobs": jobs})
    tree, seed = repository.tree_of(commit), repository.tree_of(repository.resolve("HEAD"))
    with Components(repository, project, seed) as components:
        for note in components.cases.notes:
            progress.say(note)
        if dirty := components.uncommitted(commit):
            log.warning(f"Uncommitted changes are not measured: {listed(dirty, 5)}.")
        trials = _trials(components, tree, split)
        budget = replace(budget, rollouts=budget.rollouts or max(3 * len(trials), _LEAST_LIMIT))
        with open_scheduler(store, components, budget, progress) as scheduler:
            unpaid = sum(scheduler.stored(trial) is None for trial in trials)
            usd = usual_usd(scheduler.ledger.rollouts.values(), project.settings.run.price)
            cases = counted(len(components.cases.ids[split]), f"{split} case")
            progress.say(f"{cases}: {quote(unpaid, usd, 'new rollout')}.")
            scheduler.budget_guard.require(unpaid)  # first, so that a refusal is not a look
            if split == "test":
                scheduler.ledger.write(
                    Tested(tree=tree, cases=components.digests[split_label("test")])
                )
            rollouts = scheduler.run(trials, "eval")
    times = project.settings.run.repetitions
    per_case = (rollouts[start : start + times] for start in range(0, len(rollouts), times))
    return Evaluation(
        commit,
        split,
        fmean(rollout.score_or_zero for rollout in rollouts),
        sum(rollout.score is None for rollout in rollouts),
        tuple(_case_score(each, components.cases) for each in per_case),
        scheduler.budget_guard.spend,
    )


def _trials(components: Components, tree: str, split: Split) -> list[Trial]:
    if not (cases := components.cases.ids[split]):
        raise UsageError(f"There is no {split} case.", "Add cases, or pick another `--split`.")
    settings = components.project.settings
    dice = Dice(settings.search.random_seed, "eval")
    return [
        Trial(tree, case, dice.repeat(split, place, time))
        for place, case in enumerate(cases)
        for time in range(settings.run.repetitions)
    ]


def _case_score(rollouts: list[Rollout], cases: Cases) -> CaseScore:
    valid = any(rollout.score is not None for rollout in rollouts)
    worst = min(rollouts, key=lambda rollout: rollout.score_or_zero)
    mean = fmean(rollout.score_or_zero for rollout in rollouts)
    return CaseScore(worst.case, mean if valid else None, cases[worst.case].input, worst.feedback)
