"""Notices a comparison in which the agent never read what changed, and so measured nothing."""

from collections.abc import Iterable

from saddler_git.engine.components import Components
from saddler_git.evodag.repository import ABSENT
from saddler_git.model.steps import Rollout
from saddler_git.model.text import listed

_MOST_FILES = 1000
"""Watching a file can cost a copy of it in each rollout, so a larger change is not watched."""


class ChangeWatch:
    def __init__(self, components: Components, before: str, after: str) -> None:
        changed, scope = components.repository.changed(before, after), components.project.scope
        self._harness = [path for path in changed if scope.component(path)]
        paths = set(changed) if self._harness and len(changed) <= _MOST_FILES else set()
        paths = {path for path in paths if not scope.is_case_file(path)}
        deleted = {path for path in paths if changed[path][1].mode == ABSENT}
        self.paths = {before: tuple(sorted(deleted)), after: tuple(sorted(paths - deleted))}
        """The files to watch in each of the two trees."""

    def problem(self, rollouts: Iterable[Rollout]) -> str | None:
        """Why these rollouts allow no verdict. None if they may have read a changed file."""
        unseen = {(tree, path) for tree, paths in self.paths.items() for path in paths}
        reads = [
            ((rollout.tree, path), was_read)
            for rollout in rollouts
            for path, was_read in rollout.reads.items()
            if (rollout.tree, path) in unseen
        ]
        if not reads or any(was_read for _, was_read in reads) or unseen - dict(reads).keys():
            return None
        return (
            f"No rollout read a file that changed, such as {listed(self._harness, 3)}, so the "
            "change was not measured. If the agent uses a server or a build that was made "
            "elsewhere, have `run.command` or `run.setup` make it. Otherwise add a case that "
            "needs the file."
        )
