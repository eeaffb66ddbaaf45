"""Put a case to the agent: its input, or each turn of its conversation."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

from msgspec import structs

from saddler_git.config.settings import RunSettings
from saddler_git.model.cases import Case
from saddler_git.model.money import FREE, Usage
from saddler_git.process.scratch import remove
from saddler_git.rollouts.checkout import CommandResult
from saddler_git.rollouts.results import read_result
from saddler_git.rollouts.workdir import Workdir

Ask = Callable[[object, float, Mapping[str, str]], CommandResult]
"""Calls the agent once, with an input, a time-out and the `SADDLER_*` variables."""


@dataclass(frozen=True)
class Replies:
    result: CommandResult
    """The last call's, with the time and the standard error of all."""
    reported: Usage
    """What the agent says that it spent."""
    conversation: tuple[dict[str, str], ...] = ()


def converse(ask: Ask, case: Case, repeat: int, workdir: Workdir, run: RunSettings) -> Replies:
    """All turns share one time-out. The first that fails ends the conversation."""

    def call(input: object, timeout: float) -> Replies:
        shown = structs.replace(case, input=input, files=None)
        variables = workdir.write_case(shown, repeat, with_expected=not run.judge)
        return Replies(ask(input, timeout, variables), read_result(workdir.out).usage)

    if not case.turns:
        return call(case.input, run.timeout)
    messages: list[dict[str, str]] = []
    results: list[CommandResult] = []
    reports: list[Usage] = []
    seconds = 0.0
    for turn in case.turns:
        if not workdir.out.is_symlink():
            remove(workdir.out / "result.json")  # Or the last turn's cost would count again.
        messages.append({"role": "user", "content": turn})
        replies = call(messages, max(0.0, run.timeout - seconds))
        results.append(last := replies.result)
        seconds += last.exit.seconds
        if replies.reported != Usage():
            reports.append(replies.reported)
        if last.failed:
            break
        reply = last.stdout.decode(errors="replace").strip()
        messages.append({"role": "assistant", "content": reply})
    end = replace(last.exit, seconds=seconds, slept=any(each.exit.slept for each in results))
    # Only a failed turn's own output may say whether the failure was an outage.
    stderr = last.stderr if last.failed else b"".join(each.stderr for each in results)
    reported = sum(reports, FREE) if reports else Usage()
    return Replies(replace(last, exit=end, stderr=stderr), reported, tuple(messages))
