"""Spans as an OpenTelemetry collector's file exporter writes them."""

import json
from itertools import cycle


def span(number, history, reply, conversation=None, system=None):
    """A model call that is trace `number`. In `history`, the user and the model take turns."""

    def messages(pairs):
        return json.dumps(
            [{"role": r, "parts": [{"type": "text", "content": t}]} for r, t in pairs]
        )

    attributes = {
        "gen_ai.operation.name": "chat",
        "gen_ai.request.model": "gpt-4o",
        "gen_ai.conversation.id": conversation,
        "gen_ai.system_instructions": system and json.dumps([{"type": "text", "content": system}]),
        "gen_ai.input.messages": messages(zip(cycle(("user", "assistant")), history)),
        "gen_ai.output.messages": messages([("assistant", reply)]),
    }
    return {
        "traceId": f"{number:032x}",
        "spanId": f"{number:016x}",
        "name": "chat gpt-4o",
        "startTimeUnixNano": str(number * 10**9),
        "endTimeUnixNano": str(number * 10**9 + 1),
        "attributes": [{"key": k, "value": {"stringValue": v}} for k, v in attributes.items() if v],
    }


def otlp(*spans):
    return {"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]}
