"""Get the token count of a streamed Chat Completion, which is sent only if the request asks."""

from collections.abc import Iterable, Iterator

import msgspec

from saddler_git.transcripts.loose_json import mapping, unpacked
from saddler_git.transcripts.model_apis import endpoint
from saddler_git.transcripts.streams import EVENT_END, events


def asking_for_usage(url: str, body: bytes) -> bytes | None:
    """The request with that option added, or None if it needs none."""
    if endpoint(url) != "completions" or b'"stream"' not in body:
        return None
    request = mapping(unpacked(body))
    options = mapping(request.get("stream_options"))
    if request.get("stream") is not True or options.get("include_usage"):
        return None
    return msgspec.json.encode(request | {"stream_options": options | {"include_usage": True}})


def without_usage_event(pieces: Iterable[bytes]) -> Iterator[bytes]:
    """The count comes in an event with no choices, on which `chunk.choices[0]` would crash."""
    rest = b""
    for piece in pieces:
        rest, start, kept = rest + piece, 0, []
        for end in EVENT_END.finditer(rest):
            event, start = rest[start : end.end()], end.end()
            if not any(data.get("usage") and not data.get("choices") for data in events(event)):
                kept.append(event)
        rest = rest[start:]
        yield b"".join(kept)
    yield rest
