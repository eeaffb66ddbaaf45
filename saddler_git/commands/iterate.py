"""`iterate`: start or resume a run, and drive its search until it stops."""

from collections.abc import Iterator
from contextlib import contextmanager

from saddler_git.config.project import load_project
from saddler_git.engine import readiness, starting
from saddler_git.engine.cache_keys import KEY_VERSION
from saddler_git.engine.components import Components
from saddler_git.engine.driver import Driver, is_finished
from saddler_git.engine.outside_sessions import OutsideSessions
from saddler_git.engine.progress import Progress
from saddler_git.engine.run import Run, published
from saddler_git.engine.sessions import SessionScheduler
from saddler_git.engine.starting import IterateOptions
from saddler_git.engine.store import RunStore, fold
from saddler_git.evodag.journal import Journal
from saddler_git.model.errors import UsageError
from saddler_git.model.events import Event
from saddler_git.model.history import History
from saddler_git.search.presets import search_for


def iterate(store: RunStore, options: IterateOptions, progress: Progress) -> History:
    with open_driver(store, options, progress) as driver:
        driver.drive(announce=True)
        return driver.run.history


@contextmanager
def open_driver(
    store: RunStore,
    options: IterateOptions,
    progress: Progress,
    *,
    outside: bool = False,
) -> Iterator[Driver]:
    """Start or lock a run. All that can be refused for free is refused before anything is written.

    With `outside`, the patches come through `git saddler task`, and no provider is needed.
    """
    repository, journal = store.repository, starting.choose_journal(store, options)
    seen = journal.read()
    before = fold(seen, journal.name) if seen else None
    commit = before.seed.commit if before else store.commit(options.start or "HEAD")
    flags = (before.latest.flags if before else {}) | options.flags
    project = starting.flagged(load_project(repository.root, store.config), flags)
    configured = starting.configuration(project, flags)
    # Each `task` command prints the limits, and a coding agent is not to be urged to change them.
    for reminder in () if outside else starting.reminders(project, flags, options):
        progress.say(reminder)
    version = before.started.key_version if before else KEY_VERSION
    with Components(repository, project, repository.tree_of(commit), version) as components:
        if before:
            starting.refuse_changes(before.started, journal.name, components)
        elif options.start is None:
            starting.refuse_dirty(components)
        search = search_for(project.settings.search, project.settings.run.repetitions)
        if not (before and is_finished(before, configured)):
            readiness.check_harness(components)
            readiness.check_cases(components)
            if not outside:
                readiness.check_optimizer(components, configured.budget)
            readiness.check_verify(components)
        with journal.writing() as events:
            if not events:
                events = _start_run(store, journal, components, commit)
            elif not seen:
                raise UsageError(f"{journal.name} was begun meanwhile.", "Repeat the command.")
            with published(Run(journal, events)) as run:
                sessions = OutsideSessions if outside else SessionScheduler
                yield Driver(run, components, search, configured, progress, sessions)


def _start_run(
    store: RunStore, journal: Journal, components: Components, commit: str
) -> list[Event]:
    started = starting.first_event(store, journal.name, components, commit)
    store.claim(journal)
    journal.append(started)
    return [started]
