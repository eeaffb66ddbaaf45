"""Read the cells that hold a conversation or tool calls."""

from contextlib import suppress

import msgspec

from saddler_git.model.cases import ExpectedTool

_ASSISTANT = ("assistant", "ai", "gpt", "model")


def is_conversation(cell: object) -> bool:
    return isinstance(cell, list) and bool(cell) and all(map(_role, cell))


def split_reply(cell: object) -> tuple[object, str] | None:
    """The messages before a conversation's closing assistant message, and that message's text."""
    if isinstance(cell, list) and is_conversation(cell) and cell[1:]:
        return (cell[:-1], _text(cell[-1])) if _role(cell[-1]) in _ASSISTANT else None
    return None


def turns_in(cell: object) -> tuple[str, ...]:
    """The user messages in a `turns` cell, or none if it holds something else."""
    if not isinstance(items := _structure(cell), list):
        return ()
    turns = [_text(item) if _role(item) in ("user", "human") else item for item in items]
    return tuple(turns) if all(isinstance(turn, str) and turn.strip() for turn in turns) else ()


def tools_in(cell: object) -> tuple[ExpectedTool, ...] | None:
    """The calls in an `expected_tools` cell, or None if it holds something else."""
    if not isinstance(items := _structure(cell), list):
        return None
    calls = [{"name": item} if isinstance(item, str) else item for item in items]
    try:
        tools: tuple[ExpectedTool, ...] = msgspec.convert(calls, tuple[ExpectedTool, ...])
    except msgspec.ValidationError:
        return None
    return tools if all(tool.name.strip() for tool in tools) else None


def _structure(cell: object) -> object:
    """A table's cell cannot hold a list, so it holds JSON text."""
    if isinstance(cell, str):
        with suppress(msgspec.DecodeError, RecursionError):
            return msgspec.json.decode(cell)
    return cell


def _role(message: object) -> str:
    role = message.get("role", message.get("from")) if isinstance(message, dict) else None
    return role.lower() if isinstance(role, str) else ""


def _text(message: dict[str, object]) -> str:
    content = message.get("content", message.get("value", message.get("parts")))
    parts = content if isinstance(content, list) else [content]
    texts = (part.get("text") if isinstance(part, dict) else part for part in parts)
    return "".join(text for text in texts if isinstance(text, str))
