"""`iterate`: start or resume a run, and drive its search round by round."""

import logging
from contextlib import closing

from msgspec.structs import asdict, replace

from saddler_git.config.project import load_project
from saddler_git.engine import readiness, starting
from saddler_git.engine.budget import BudgetGuard
from saddler_git.engine.cache_keys import KEY_VERSION
from saddler_git.engine.components import Components
from saddler_git.engine.lab import RunLab
from saddler_git.engine.progress import Progress
from saddler_git.engine.run import Run, published
from saddler_git.engine.starting import IterateOptions
from saddler_git.engine.store import RunStore, fold
from saddler_git.evodag.journal import Journal
from saddler_git.model.errors import OptimizerFailed, OutOfBudget, UsageError
from saddler_git.model.events import Configured, Event, Stopped
from saddler_git.model.history import PATIENCE, History
from saddler_git.model.lab import Search
from saddler_git.model.text import counted
from saddler_git.search.presets import search_for

log = logging.getLogger("saddler_git")


def iterate(store: RunStore, options: IterateOptions, progress: Progress) -> History:
    """Everything that can be refused for free is refused before anything is written."""
    repository, journal = store.repository, starting.choose_journal(store, options)
    seen = journal.read()
    before = fold(seen, journal.name) if seen else None
    commit = before.seed.commit if before else store.commit(options.start or "HEAD")
    flags = (before.latest.flags if before else {}) | options.flags
    project = starting.flagged(load_project(repository.root, store.config), flags)
    configured = starting.configuration(project, flags)
    for reminder in starting.reminders(project, flags, options):
        progress.say(reminder)
    version = before.started.key_version if before else KEY_VERSION
    with Components(repository, project, repository.tree_of(commit), version) as components:
        if before:
            starting.refuse_changes(before.started, journal.name, components)
        elif options.start is None:
            starting.refuse_dirty(components)
        search = search_for(project.settings.search, project.settings.run.repetitions)
        if not (before and _finished(before, configured)):
            readiness.check_harness(components)
            readiness.check_cases(components)
            readiness.check_optimizer(components, configured.budget)
            readiness.check_verify(components)
        with journal.writing() as events:
            if not events:
                events = _start_run(store, journal, components, commit)
            elif not seen:
                raise UsageError(f"{journal.name} was begun meanwhile.", "Repeat the command.")
            with published(Run(journal, events)) as run:
                if not _finished(run.history, configured):
                    _drive(search, run, components, configured, progress)
                return run.history


def _start_run(
    store: RunStore, journal: Journal, components: Components, commit: str
) -> list[Event]:
    started = starting.first_event(store, journal.name, components, commit)
    store.claim(journal)
    journal.append(started)
    return [started]


def _finished(history: History, configured: Configured) -> bool:
    """A finished run goes on under another budget, goal or optimizer, but not for other flags."""
    same = replace(configured, flags=history.latest.flags) == history.latest
    return same and history.stopped is not None and history.stopped.finished


def _drive(
    search: Search, run: Run, components: Components, configured: Configured, progress: Progress
) -> None:
    history = run.history
    if configured != history.latest or (history.stopped and history.stopped.reason == "optimizer"):
        run.ledger.write(configured)
    budget_guard = BudgetGuard(configured.budget, history.steps, history.minutes)
    with closing(RunLab(run, components, budget_guard, progress)) as lab:
        _announce(lab, search, components, progress)
        try:
            reason = _search(search, lab, run)
            if history.stalled and reason == "iterations":
                reason = _stalled(history)
        except OptimizerFailed:
            run.ledger.write(Stopped("optimizer", False, budget_guard.minutes))
            raise
        least = search.least(lab)
        lacking = least if history.total.rollouts < least else 0
        run.ledger.write(Stopped(reason, True, budget_guard.minutes, lacking))


def _stalled(history: History) -> str:
    """The stop reason of a stalled run. Raises if its last session failed, so that it resumes."""
    last = next(s for s in reversed(history.sessions) if s.iteration is not None)
    if last.status == "failed":
        raise OptimizerFailed(
            f"The optimizer gave no usable patch {PATIENCE} times in a row: {last.problem}",
            "Mend it and repeat the command. What was paid for is kept.",
        )
    return "stalled"


def _search(search: Search, lab: RunLab, run: Run) -> str:
    """Returns why it stopped."""
    while True:
        # A resumed round still sees its old budget, so ignore its reason to stop.
        outdated = lab.history.configured is not lab.history.latest
        try:
            reason = search.round(lab)
        except OutOfBudget as spent:
            return spent.limit
        if not (reason and run.idle):  # else stopping and resuming would shift later repeats
            lab.end_round()
        if reason and not outdated:
            return reason


def _announce(lab: RunLab, search: Search, components: Components, progress: Progress) -> None:
    history, budget = lab.history, lab.budget_guard.budget
    sizes = ", ".join(f"{size:,} {split}" for split, size in history.started.sizes.items())
    verb = "Resuming" if history.total.rollouts else "Starting"
    limits = (
        f"${limit:,.2f}"
        if name == "usd"
        else f"{limit:,.10g} {name.removesuffix('s') if limit == 1 else name}"
        for name, limit in asdict(budget).items()
        if limit is not None
    )
    progress.say(
        f"{verb} {history.name} from {history.seed.commit[:7]}, preset {history.started.preset}."
    )
    progress.say(f"Cases: {sizes}. Limits: {', '.join(limits)}.")
    for note in components.cases.notes:
        progress.say(note)
    if history.total.rollouts:
        return
    least, price = search.least(lab), components.project.settings.run.price
    few_rollouts = budget.rollouts is not None and budget.rollouts < least
    if few_rollouts or (budget.usd and isinstance(price, float) and budget.usd < least * price):
        log.warning(
            f"This budget buys no patch: to keep one takes {counted(least, 'rollout')} here. "
            f"Raise `--{'rollouts' if few_rollouts else 'usd'}`."
        )
