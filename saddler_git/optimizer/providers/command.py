"""`provider: command`: any program as the optimizer, spoken to through files."""

import asyncio
import os
import re
from functools import cached_property
from pathlib import Path

import msgspec

from saddler_git.config import settings
from saddler_git.config.project import Project
from saddler_git.config.section import Section
from saddler_git.model.errors import Unfinished
from saddler_git.optimizer.providers.linked_paths import LinkedPaths
from saddler_git.optimizer.replies import schema_of
from saddler_git.optimizer.session import PROBLEM_LENGTH, Meeting
from saddler_git.process.environment import inherited
from saddler_git.process.sandbox import Bind, Sandbox, use_sandbox
from saddler_git.process.usage import reported_usage

LARGEST_FILE = 1 << 20
MISSING = re.compile("no such file|not ?found|cannot (find|open)", re.IGNORECASE)
LINK_HINT = "If it needs a path of the repository that it cannot see, list it in `optimizer.link`."


class Options(Section, frozen=True):
    command: settings.Command
    link: tuple[str, ...] = ()


class Command:
    api_version = 1
    reports_usd = True

    def __init__(self, project: Project) -> None:
        options = project.options("optimizer", Options)
        self._project, self._command = project, options.command
        self._loans = LinkedPaths(project, options.command, options.link)

    def check(self) -> None:
        self._loans.check()

    async def hold(self, meeting: Meeting) -> None:
        room, session = meeting.room, meeting.folder
        (session / "request.json").write_bytes(_request(meeting))
        if room.furnish:
            room.furnish()
        cwd, own = room.workspace / self._project.prefix, room.children.scratch.make()
        cwd.mkdir(parents=True, exist_ok=True)
        log = own / "output"
        env = {"SADDLER_SESSION": str(session), "PWD": str(cwd), "PYTHONDONTWRITEBYTECODE": "1"}
        with self._loans.placed(room.workspace, own):
            try:
                ended = await asyncio.to_thread(
                    room.children.run,
                    self._command,
                    cwd=cwd,
                    env=inherited() | env,
                    stdout=log,
                    stderr=log,
                    sandbox=self._sandbox(meeting) if self._confined else None,
                )
            finally:
                room.children.stop()
                output = log.read_text(errors="replace") if log.exists() else ""
                meeting.transcript.append(("output", output))
                _report(meeting, session / "usage.json")
        if ended.code:
            cause = f"The command exited with {ended.code}:\n{output[-PROBLEM_LENGTH:].strip()}"
            raise Unfinished(cause, LINK_HINT if MISSING.search(output) else "")
        if (reply := _read(session / "reply.json")) is not None:
            meeting.submit(reply)

    @cached_property
    def _confined(self) -> bool:
        return use_sandbox(self._project.settings.sandbox)

    def _sandbox(self, meeting: Meeting) -> Sandbox:
        room = meeting.room
        own = [Bind(folder, writable=True) for folder in (room.workspace, meeting.folder)]
        return Sandbox((*self._loans.mounts(room.hidden), *map(Bind, room.readable), *own))


def _request(meeting: Meeting) -> bytes:
    agenda, history = meeting.agenda, meeting.room.history
    request = {"kind": agenda.kind, "iteration": agenda.iteration, "prompt": agenda.prompt}
    request |= {"schema": schema_of(agenda.reply), "model": meeting.model, **agenda.request}
    return msgspec.json.encode(request | ({"history": str(history)} if history else {}))


def _read(path: Path) -> str | None:
    if not os.path.lexists(path):
        return None
    if path.is_symlink() or not path.is_file() or path.stat().st_size > LARGEST_FILE:
        raise Unfinished(f"{path.name} must be a regular file of at most 1 MiB.")
    return path.read_text("utf-8-sig", errors="replace")


def _report(meeting: Meeting, path: Path) -> None:
    """A spoilt report leaves the cost unknown, but does not discard the work that it paid for."""
    try:
        report = msgspec.json.decode(_read(path) or "{}", type=dict[str, object])
    except (msgspec.DecodeError, RecursionError, Unfinished) as error:
        meeting.transcript.append(("usage.json was ignored", str(error)))
    else:
        meeting.report(reported_usage(report))
