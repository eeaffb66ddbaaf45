"""Rebuild, from server-sent events, the reply that each API would have sent unstreamed.

A reply that did not reach its last event has no `usage`, since the count so far is too low.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator

from saddler_git.transcripts.loose_json import Json, first, mapping, mappings, text, unpacked

EVENT_END = re.compile(rb"\r?\n\r?\n")


def events(stream: bytes) -> Iterator[Json]:
    for event in EVENT_END.split(stream):
        lines = [line[5:] for line in event.splitlines() if line.startswith(b"data:")]
        if data := mapping(unpacked(b"\n".join(lines))):
            yield data


def whole_completion(chunks: Iterable[Json]) -> Json:
    """OpenAI's Chat Completions."""
    whole: Json = {}
    message, stop = _Pieces(), None
    calls: defaultdict[str, _Pieces] = defaultdict(_Pieces)
    ids: dict[str, object] = {}
    for chunk in chunks:
        whole |= {key: chunk[key] for key in ("model", "usage", "error") if chunk.get(key)}
        for choice in mappings(chunk.get("choices")):
            if choice.get("index"):
                continue
            stop, delta = choice.get("finish_reason") or stop, mapping(choice.get("delta"))
            message.add(delta, "content", "refusal", "reasoning", "reasoning_content")
            for call in mappings(delta.get("tool_calls")):
                number = text(first(call, "index", "id"))
                ids.setdefault(number, call.get("id"))
                calls[number].add(mapping(call.get("function")), "name", "arguments")
    made = [{"id": ids[number], "function": call.joined()} for number, call in calls.items()]
    reply = message.joined() | {"role": "assistant", "tool_calls": made}
    return whole | {"choices": [{"message": reply, "finish_reason": stop}]}


def whole_response(stream: Iterable[Json]) -> Json:
    """OpenAI's Responses. The last event holds all, though some servers leave `output` out."""
    whole: Json = {}
    items = []
    for event in stream:
        whole = mapping(event.get("response")) or whole
        if event.get("type") == "response.output_item.done":
            items.append(event.get("item"))
        elif event.get("type") == "error":
            whole = whole | {"error": event.get("error") or event}
    return whole | {"output": whole.get("output") or items}


def whole_message(stream: Iterable[Json]) -> Json:
    """Anthropic's Messages."""
    whole: Json = {}
    usage: Json = {}
    blocks: dict[str, Json] = {}
    pieces: defaultdict[str, _Pieces] = defaultdict(_Pieces)
    for event in stream:
        number, delta = text(event.get("index")), mapping(event.get("delta"))
        match event.get("type"):
            case "message_start":
                whole = dict(mapping(event.get("message")))
                usage = mapping(whole.pop("usage", None))
            case "content_block_start":
                blocks[number] = mapping(event.get("content_block"))
            case "content_block_delta":
                pieces[number].add(delta, "text", "thinking", "partial_json")
            case "message_delta":
                final = {k: v for k, v in mapping(event.get("usage")).items() if v is not None}
                whole |= delta | {"usage": usage | final}
            case "error":
                whole["error"] = event.get("error")
    content = [block | pieces[number].joined() for number, block in blocks.items()]
    for block in content:
        block["input"] = first(block, "partial_json", "input")
    return whole | {"content": content}


class _Pieces:
    """Strings that arrive in pieces, by key."""

    def __init__(self) -> None:
        self._pieces: defaultdict[str, list[str]] = defaultdict(list)

    def add(self, delta: Json, *keys: str) -> None:
        for key in keys:
            if piece := delta.get(key):
                self._pieces[key].append(text(piece))

    def joined(self) -> Json:
        return {key: "".join(pieces) for key, pieces in self._pieces.items()}
