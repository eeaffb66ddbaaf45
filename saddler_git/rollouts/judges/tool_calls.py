"""The judge `tools`: whether a transcript holds the expected calls, in their order."""

import json
from collections.abc import Sequence

from saddler_git.model.cases import ExpectedTool
from saddler_git.model.text import listed
from saddler_git.rollouts.judges.feedback import shortened
from saddler_git.rollouts.judges.json_values import difference, parsed
from saddler_git.transcripts.transcript import ToolCall


def missing_call(expected: Sequence[ExpectedTool], calls: Sequence[ToolCall]) -> str | None:
    """Feedback on the first expected call that was not made. Other calls may come between."""
    start = 0
    for number, wanted in enumerate(expected):
        matches = [at for at, call in enumerate(calls) if _matches(wanted, call)]
        if not (later := [at for at in matches if at >= start]):
            after = f" after `{expected[number - 1].name}`" if number else ""
            asked = f"Expected a call of `{wanted.name}`{_with(wanted.arguments)}{after}."
            return f"{asked} {'It came too early.' if matches else _instead(wanted, calls)}"
        start = later[0] + 1
    return None


def _matches(wanted: ExpectedTool, call: ToolCall) -> bool:
    given = call.arguments if isinstance(call.arguments, dict) else {}
    named = {name: given[name] for name in wanted.arguments if name in given}
    return call.name == wanted.name and not difference(_plain(wanted.arguments), _plain(named))


def _plain(value: object) -> object:
    """With 1.0 as 1."""
    return next(parsed(json.dumps(value)), value)


def _instead(wanted: ExpectedTool, calls: Sequence[ToolCall]) -> str:
    if same := [call for call in calls if call.name == wanted.name]:
        return f"It was called{_with(same[-1].arguments) or ' with no arguments'}."
    if not calls:
        return "No tool call was recorded."
    return f"The agent called {listed([f'`{call.name}`' for call in calls], 20)}."


def _with(arguments: object) -> str:
    return f" with {shortened(json.dumps(arguments, ensure_ascii=False), 600)}" if arguments else ""
