"""`rollback`: make an earlier candidate best, and check it out."""

import logging

from saddler_git.engine.run import open_run
from saddler_git.engine.store import RunStore
from saddler_git.evodag.git import GitError
from saddler_git.model.candidates import Candidate
from saddler_git.model.errors import UsageError
from saddler_git.model.facts import Chosen
from saddler_git.model.history import History
from saddler_git.model.text import listed

log = logging.getLogger("saddler_git")


def rollback(store: RunStore, run_name: str | None, name: str | None) -> tuple[History, Candidate]:
    """Returns the run, and what was `best` before."""
    git = store.repository.git
    with open_run(store.journal(run_name)) as run:
        history, was = run.history, run.history.best
        if name is None and not was.parents:
            raise UsageError(f"Best is the seed of {run.name}.", "There is nothing to roll back.")
        target = store.candidate(history, name or str(was.parents[0]))
        if dirty := store.repository.dirty(untracked=False):
            raise UsageError(
                f"A rollback would touch your checkout, which has changes in {listed(dirty)}.",
                "Commit or stash them first.",
            )
        try:
            git.as_user("checkout", "--quiet", "--no-overwrite-ignore", "--detach", target.commit)
        except GitError as error:
            on_a_branch = git.maybe("symbolic-ref", "HEAD")
            if on_a_branch or store.repository.resolve("HEAD") != target.commit:
                raise UsageError(error.cause, "Nothing was changed.") from error
            log.warning(f"The checkout is done, but its hook failed. {error.cause}")
        if run.has_unmeasured_patch and history.started.preset == "default":
            log.warning(
                "Not every patch has its verdict yet. `git saddler iterate` goes on measuring "
                "them, except one that was written on a patch that you took out."
            )
        elif run.has_unmeasured_patch:
            log.warning("A patch that was not measured yet is set aside with its parent.")
        run.record(*(Chosen(role, target.number, "rollback", True) for role in ("best", "head")))
        run.end_round()
        return history, was
