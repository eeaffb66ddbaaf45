"""What an agent said to its models and tools. These fields are the format of `transcript.json`."""

from collections.abc import Callable
from pathlib import Path
from typing import Literal

import msgspec

from saddler_git.model.money import FREE, Tokens, Usage
from saddler_git.model.value import Report

TRANSCRIPT_JSON, TRANSCRIPT_MD = TRANSCRIPT_FILES = "transcript.json", "transcript.md"

Role = Literal["system", "user", "assistant", "tool"]


class ToolCall(Report, frozen=True):
    name: str
    arguments: object = None
    """A JSON value, or the model's own text where that was not JSON."""
    id: str = ""
    result: str | None = None
    """None if no result was seen."""
    failed: bool = False


class ModelCall(Report, frozen=True):
    """None is unknown, never zero."""

    model: str = ""
    tokens: Tokens | None = None
    usd: float | None = None
    seconds: float | None = None
    stop_reason: str = ""
    error: str = ""


class Message(Report, frozen=True):
    """A tool's result is in its `ToolCall`. The role `tool` is for a result with no known call."""

    role: Role
    text: str = ""
    reasoning: str = ""
    tool_calls: tuple[ToolCall, ...] = ()
    call: ModelCall | None = None
    """The model call that this message is the reply to."""
    quoted: bool = False
    """An assistant's message that was only seen in a prompt, such as a worked example."""


class Transcript(Report, frozen=True):
    messages: tuple[Message, ...]

    @property
    def calls(self) -> list[ModelCall]:
        return [message.call for message in self.messages if message.call]

    @property
    def tool_calls(self) -> list[ToolCall]:
        """The calls that the agent made, in order, without those that a prompt only quotes."""
        return [call for m in self.messages if not m.quoted for call in m.tool_calls]

    @property
    def usage(self) -> Usage:
        """With no call recorded it is unknown, since the agent may have gone round the recorder."""
        calls = self.calls
        return sum((Usage(call.usd, call.tokens) for call in calls), FREE) if calls else Usage()

    def masked(self, mask: Callable[[str], str]) -> "Transcript":
        """Apply `mask` to every string. Masking the JSON instead could break its syntax."""
        return msgspec.convert(_masked(msgspec.to_builtins(self), mask), Transcript)

    def to_json(self) -> bytes:
        return msgspec.json.format(msgspec.json.encode(self)) + b"\n"

    @staticmethod
    def from_json(data: bytes) -> "Transcript | None":
        """None if it is no transcript of ours: an agent may leave its own file of that name."""
        try:
            return msgspec.json.decode(data, type=Transcript)
        except (ValueError, RecursionError):
            return None

    @staticmethod
    def read(trace: Path) -> "Transcript | None":
        file = trace / TRANSCRIPT_JSON
        return Transcript.from_json(file.read_bytes()) if file.is_file() else None


def _masked(value: object, mask: Callable[[str], str]) -> object:
    if isinstance(value, str):
        return mask(value)
    if isinstance(value, dict):
        return {key: _masked(item, mask) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_masked(item, mask) for item in value]
    return value
