"""Join model calls and tool runs into one transcript.

Each prompt repeats the conversation so far, so only what is new in it is added.
"""

from collections.abc import Hashable, Sequence

from msgspec.structs import replace

from saddler_git.transcripts.messages import with_result
from saddler_git.transcripts.transcript import Message, ToolCall, Transcript

_Place = tuple[int, int]
"""The number of a message, and of a tool call in it."""


class TranscriptBuilder:
    """Takes calls in the order in which they started."""

    def __init__(self) -> None:
        self._messages: list[Message] = []
        self._seen: set[Hashable] = set()
        self._last_prompt: list[Hashable] = []
        self._last_failed = False
        self._unanswered: list[_Place] = []
        """Tool calls whose result no prompt has held yet."""
        self._not_run: list[_Place] = []

    def add_call(self, prompt: Sequence[Message], reply: Message) -> None:
        keys = [_key(message) for message in prompt]
        if not (self._last_failed and keys == self._last_prompt):  # A retry adds only its reply.
            self._add_prompt(prompt, keys)
        self._last_prompt, self._last_failed = keys, bool(reply.call and reply.call.error)
        self._append(reply)

    def add_tool_run(self, run: ToolCall) -> None:
        """Give the run's result to the call that asked for it. Code may run a tool unasked."""
        for place in self._not_run:
            call = self._call(place)
            if call.id == run.id if call.id and run.id else call.name == run.name:
                self._not_run.remove(place)
                return self._answer(place, run)
        self._messages.append(Message("assistant", tool_calls=(run,)))

    def transcript(self) -> Transcript:
        return Transcript(tuple(self._messages))

    def _add_prompt(self, prompt: Sequence[Message], keys: Sequence[Hashable]) -> None:
        replies = [n for n, message in enumerate(prompt) if message.role == "assistant"]
        last_reply = max(replies, default=-1)
        for number, (message, key) in enumerate(zip(prompt, keys, strict=True)):
            if number < last_reply or message.role == "assistant":
                is_new = key not in self._seen
            else:  # After the last reply, the same words may well be said again.
                is_new = message.role != "system" or key not in self._last_prompt
            if is_new and message.role == "tool":
                self._add_result(message, key)
            elif is_new:
                self._append(replace(message, quoted=message.role == "assistant"))

    def _add_result(self, message: Message, key: Hashable) -> None:
        [answer] = message.tool_calls
        waiting = [place for place in self._unanswered if self._call(place).id == answer.id]
        if waiting:
            # Some servers use an id again, or give none: take the latest reply's first such call.
            place = max(waiting, key=lambda place: (place[0], -place[1]))
            self._unanswered.remove(place)
            self._answer(place, answer)
        elif key not in self._seen:
            self._messages.append(Message("tool", message.text))
        self._seen.add(key)

    def _append(self, message: Message) -> None:
        places = [(len(self._messages), number) for number in range(len(message.tool_calls))]
        self._unanswered += places
        self._not_run += [] if message.quoted else places
        self._messages.append(message)
        self._seen.add(_key(message))

    def _call(self, place: _Place) -> ToolCall:
        return self._messages[place[0]].tool_calls[place[1]]

    def _answer(self, place: _Place, answer: ToolCall) -> None:
        message = self._messages[place[0]]
        calls = list(message.tool_calls)
        calls[place[1]] = with_result(calls[place[1]], answer)
        self._messages[place[0]] = replace(message, tool_calls=tuple(calls))


def _key(message: Message) -> Hashable:
    """What stays the same when an SDK sends a message back. It may drop the reasoning."""
    calls = tuple((call.id, call.name) for call in message.tool_calls)
    return message.role, message.text.strip(), calls
