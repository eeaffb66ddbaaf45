"""Encode journal events as lines of JSON, and decode them."""

import json
from typing import Any, get_args

import msgspec

from saddler_git.model.errors import SaddlerError, UsageError
from saddler_git.model.events import FORMAT, Conclusion, Event

_DECODER = msgspec.json.Decoder(Event)
_KNOWN = {kind.__struct_config__.tag for kind in (*get_args(Event), *get_args(Conclusion))}
_UPGRADE = "Upgrade saddler-git."


class _FormatField(msgspec.Struct):
    format: int = FORMAT


def encode(event: Event) -> bytes:
    try:
        return msgspec.json.encode(event) + b"\n"
    except UnicodeEncodeError:  # a file name that is not UTF-8 must not cost a paid step
        text = json.dumps(msgspec.to_builtins(event), ensure_ascii=False)
        return text.encode(errors="replace") + b"\n"


def decode(data: bytes, run: str) -> list[Event]:
    events: list[Event] = []
    for number, line in enumerate(data.splitlines(), 1):
        try:
            if number == 1:
                _refuse_newer(line, run)
            if event := _decode(line, run):
                events.append(event)
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
            # Guessing at an unknown verdict or status could show a wrong result, or pay twice.
            if (value := str(error).removeprefix("Invalid enum value ")) != str(error):
                raise UsageError(
                    f"The run {run} holds a value that this version does not know: {value}.",
                    _UPGRADE,
                ) from error
            raise SaddlerError(
                f"Line {number} of the journal of {run} is damaged: {error}",
                "Run `git saddler fsck`.",
            ) from error
    return events


def _refuse_newer(line: bytes, run: str) -> None:
    if (found := msgspec.json.decode(line, type=_FormatField).format) > FORMAT:
        raise UsageError(
            f"The run {run} is stored in format {found}, and this version reads up to {FORMAT}.",
            _UPGRADE,
        )


def _decode(line: bytes, run: str) -> Event | None:
    """Decode one line. Kinds of event and conclusion added by a later version are skipped."""
    try:
        event: Event = _DECODER.decode(line)
    except msgspec.ValidationError:
        raw = msgspec.json.decode(line, type=dict[str, Any])
        if _is_unknown(raw):
            _refuse_newer(line, run)  # a later version can raise the format in mid-run
            return None
        if isinstance(conclusions := raw.get("conclusions"), list):
            raw["conclusions"] = [each for each in conclusions if not _is_unknown(each)]
        event = msgspec.convert(raw, Event)
    return event


def _is_unknown(raw: object) -> bool:
    return isinstance(raw, dict) and isinstance(tag := raw.get("type"), str) and tag not in _KNOWN
