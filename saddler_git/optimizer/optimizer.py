"""Turns the search's tasks into sessions with the configured provider."""

import os
import threading
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import msgspec

from saddler_git.config.project import Project
from saddler_git.model.cases import Cases
from saddler_git.model.history import History
from saddler_git.model.ports import Traces, Trees
from saddler_git.model.tasks import AnyTask, Diagnose, Extract, Resolve
from saddler_git.optimizer.chair import Chair
from saddler_git.optimizer.files import Files
from saddler_git.optimizer.history_files import HistoryFiles
from saddler_git.optimizer.holdout import Holdout
from saddler_git.optimizer.session import INTERRUPTED, Agenda, Answer, Room
from saddler_git.optimizer.task_inputs import Clerk
from saddler_git.optimizer.tools import Action, editing, reading, verifying
from saddler_git.process.scratch import Scratch

Editing = Diagnose | Resolve


class Optimizer:
    """Serves one run. Safe to share between threads."""

    def __init__(
        self,
        project: Project,
        cases: Cases,
        trees: Trees,
        traces: Traces,
        *,
        private: Sequence[Path] = (),
        guidance: str = "",
    ) -> None:
        self._project, self._trees, self._guidance = project, trees, guidance
        self._chair = Chair(project, private)
        self._holdout = Holdout(cases, project.scope, trees)
        self._clerk = Clerk(cases, self._holdout, traces)
        self._scratch = Scratch()
        self._archive = HistoryFiles(self._scratch.path / "history", cases, self._holdout)
        self._archiving = threading.Lock()

    @property
    def reports_usd(self) -> bool:
        """Whether a `usd` budget can be enforced."""
        priced = self._project.settings.optimizer.price is not None
        return priced or self._chair.provider.reports_usd

    def check(self) -> None:
        self._chair.check()

    def hold(
        self,
        task: AnyTask,
        history: History,
        *,
        workspace: Path,
        trace: Path,
        iteration: int,
        refusal: str = "",
        verify: Callable[[], str | None] | None = None,
        max_usd: float | None = None,
    ) -> Answer:
        """`workspace` is laid out like the repository. `trace` is the transcript's folder."""
        with self._chair.room(workspace.resolve()) as room:
            if room is None:
                return INTERRUPTED
            room = self._fit_out(room, task, history)
            dossier = self._clerk.prepare(task, history, room.evidence)
            variables = {**self._variables(task, history, room, refusal), **dossier.variables}
            prompt = self._chair.prompt(dossier.prompt, task.reply, variables)
            actions = self._actions(task, room, verify)
            agenda = Agenda(
                task.kind, prompt, task.reply, dossier.request, actions, iteration, max_usd
            )
            return self._chair.hold(agenda, room, trace)

    def close(self) -> None:
        """Make running sessions return as failed, with their cost, and wait until they have."""
        self._chair.close()
        self._scratch.close()

    def _fit_out(self, room: Room, task: AnyTask, history: History) -> Room:
        if not isinstance(task, Extract):  # Known patterns would colour how it sees a failure.
            with self._archiving:
                self._archive.update(history)
            room = replace(room, history=self._archive.folder)
        if not isinstance(task, Editing):
            tree, shown = history.head.tree, self._holdout.shows_file
            room = replace(room, furnish=partial(self._trees.extract, tree, room.workspace, shown))
        return room

    def _variables(
        self, task: AnyTask, history: History, room: Room, refusal: str
    ) -> dict[str, object]:
        """What every prompt may use."""
        settings = self._project.settings
        return {
            "goal": settings.goal.strip(),
            "guidance": self._guidance.strip(),
            "pass_score": f"{history.started.pass_score:g}",
            "harness": {k: v for k, v in msgspec.structs.asdict(settings.harness).items() if v},
            "allow_examples": settings.gates.allow_examples,
            "root": room.workspace,
            "workspace": room.workspace / self._project.prefix,
            "evidence": room.evidence,
            "history": room.history,
            "refusal": self._holdout.refusal(refusal),
            "edits": isinstance(task, Editing),
        }

    def _actions(
        self, task: AnyTask, room: Room, verify: Callable[[], str | None] | None
    ) -> list[Action]:
        if not isinstance(task, Editing):
            return reading(Files(room.history or room.evidence, room.readable, lambda _: False))
        conflicts = task.files if isinstance(task, Resolve) else ()

        def writable(path: Path) -> bool:
            name = os.path.relpath(path, room.workspace)
            allowed = name in conflicts or self._project.scope.component(name) is not None
            return allowed and path.is_relative_to(room.workspace)

        cwd = room.workspace / self._project.prefix
        files = Files(cwd, [room.workspace, *room.readable], writable)
        checks = [verifying(lambda: self._holdout.refusal(verify() or ""))] if verify else []
        return [*reading(files), *editing(files), *checks]
