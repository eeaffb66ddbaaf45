"""`provider: command`: any program as the optimizer, spoken to through files."""

import os
import re
from pathlib import Path

import msgspec

from saddler_git.config import settings
from saddler_git.config.project import Project
from saddler_git.config.section import Section
from saddler_git.model.errors import Unfinished
from saddler_git.optimizer.provider import PROBLEM_LENGTH, Conversation
from saddler_git.optimizer.session.linked_paths import LinkedPaths
from saddler_git.process.usage import reported_usage

LARGEST_FILE = 1 << 20
MISSING = re.compile("no such file|not ?found|cannot (find|open)", re.IGNORECASE)
LINK_HINT = "If it needs a path of the repository that it cannot see, list it in `optimizer.link`."


class CommandOptions(Section, frozen=True):
    command: settings.Command
    link: tuple[str, ...] = ()


class Command:
    api_version = 1
    reports_usd = True

    def __init__(self, project: Project) -> None:
        self._project, self._options = project, project.options("optimizer", CommandOptions)

    def check(self) -> None:
        LinkedPaths(self._project, self._options.command, self._options.link).check()

    async def hold(self, conversation: Conversation) -> None:
        folder = conversation.folder
        (folder / "request.json").write_bytes(msgspec.json.encode(conversation.request))
        env = {"SADDLER_SESSION": str(folder), "PYTHONDONTWRITEBYTECODE": "1"}
        try:
            code, output = await conversation.run(self._options.command, env, self._options.link)
        finally:
            _report(conversation, folder / "usage.json")
        if code:
            cause = f"The command exited with {code}:\n{output[-PROBLEM_LENGTH:].strip()}"
            raise Unfinished(cause, LINK_HINT if MISSING.search(output) else "")
        if (reply := _read(folder / "reply.json")) is not None:
            conversation.submit(reply)


def _read(path: Path) -> str | None:
    if not os.path.lexists(path):
        return None
    if path.is_symlink() or not path.is_file() or path.stat().st_size > LARGEST_FILE:
        raise Unfinished(f"{path.name} must be a regular file of at most 1 MiB.")
    return path.read_text("utf-8-sig", errors="replace")


def _report(conversation: Conversation, path: Path) -> None:
    """An unreadable `usage.json` leaves the cost unknown, and does not fail the session."""
    try:
        report = msgspec.json.decode(_read(path) or "{}", type=dict[str, object])
    except (msgspec.DecodeError, RecursionError, Unfinished) as error:
        conversation.note("usage.json was ignored", str(error))
    else:
        conversation.report(reported_usage(report))
