"""The main job: start or resume a run, and drive its search round by round."""

import logging
from contextlib import closing

from msgspec.structs import asdict, replace

from saddler_git.config.project import load_project
from saddler_git.engine import readiness, starting
from saddler_git.engine.budget import Meter
from saddler_git.engine.components import Workshop
from saddler_git.engine.lab import RunLab
from saddler_git.engine.progress import Progress
from saddler_git.engine.run import Run, published
from saddler_git.engine.starting import Wish
from saddler_git.engine.store import Site, fold
from saddler_git.evodag.journal import Journal
from saddler_git.model.errors import OptimizerFailed, OutOfBudget, UsageError
from saddler_git.model.events import Configured, Event, Stopped
from saddler_git.model.history import PATIENCE, History
from saddler_git.model.lab import Search
from saddler_git.model.text import counted
from saddler_git.search.presets import search_for

log = logging.getLogger("saddler_git")


def iterate(site: Site, wish: Wish, progress: Progress) -> History:
    """Everything that can be refused for free is refused before anything is written."""
    repository, journal = site.repository, starting.choose_journal(site, wish)
    seen = journal.read()
    before = fold(seen, journal.name) if seen else None
    commit = before.seed.commit if before else site.commit(wish.start or "HEAD")
    flags = (before.latest.flags if before else {}) | wish.flags
    project = starting.flagged(load_project(repository.root, site.config), flags)
    configured = starting.configuration(project, flags)
    for reminder in starting.reminders(project, flags, wish):
        progress.say(reminder)
    with Workshop(repository, project, repository.tree_of(commit)) as shop:
        if before:
            starting.refuse_changes(before.started, journal.name, shop)
        elif wish.start is None:
            starting.refuse_dirty(shop)
        search = search_for(project.settings.search, project.settings.run.repetitions)
        if not (before and _finished(before, configured)):
            readiness.check_harness(shop)
            readiness.check_cases(shop)
            readiness.check_optimizer(shop, configured.budget)
            readiness.check_verify(shop)
        with journal.hold() as events:
            if not events:
                events = _begin(site, journal, shop, commit)
            elif not seen:
                raise UsageError(f"{journal.name} was begun meanwhile.", "Repeat the command.")
            with published(Run(journal, events)) as run:
                if not _finished(run.history, configured):
                    _drive(search, run, shop, configured, progress)
                return run.history


def _begin(site: Site, journal: Journal, shop: Workshop, commit: str) -> list[Event]:
    started = starting.first_event(site, journal.name, shop, commit)
    journal.append(started)
    return [started]


def _finished(history: History, configured: Configured) -> bool:
    """Another budget, goal or optimizer gives a finished run more to do. More jobs do not."""
    same = replace(configured, flags=history.latest.flags) == history.latest
    return same and history.stopped is not None and history.stopped.finished


def _drive(
    search: Search, run: Run, shop: Workshop, configured: Configured, progress: Progress
) -> None:
    history = run.history
    if configured != history.latest or (history.stopped and history.stopped.reason == "optimizer"):
        run.ledger.write(configured)
    meter = Meter(configured.budget, history.steps, history.minutes)
    with closing(RunLab(run, shop, meter, progress)) as lab:
        _announce(lab, search, shop, progress)
        try:
            reason = _search(search, lab, run)
            if history.stalled and reason == "iterations":
                reason = _stalled(history)
        except OptimizerFailed:
            run.ledger.write(Stopped("optimizer", False, meter.minutes))
            raise
        run.ledger.write(Stopped(reason, True, meter.minutes))


def _stalled(history: History) -> str:
    """An optimizer that is out of ideas has finished its work. One that is out of order has not."""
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
        # A round that is entered again sees the budget it began with, which is no reason to stop.
        outdated = lab.history.configured is not lab.history.latest
        try:
            reason = search.round(lab)
        except OutOfBudget as spent:
            return spent.limit
        if not (reason and run.idle):  # else stopping and resuming would shift later repeats
            lab.end_round()
        if reason and not outdated:
            return reason


def _announce(lab: RunLab, search: Search, shop: Workshop, progress: Progress) -> None:
    history, budget = lab.history, lab.meter.budget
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
    for note in shop.cases.notes:
        progress.say(note)
    if history.total.rollouts:
        return
    least, price = search.least(lab), shop.project.settings.run.price
    few_rollouts = budget.rollouts is not None and budget.rollouts < least
    if few_rollouts or (budget.usd and isinstance(price, float) and budget.usd < least * price):
        log.warning(
            f"This budget buys no patch: to keep one takes {counted(least, 'rollout')} here. "
            f"Raise `--{'rollouts' if few_rollouts else 'usd'}`."
        )
