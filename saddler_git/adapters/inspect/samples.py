"""Read a finished sample, as Inspect's log has it in JSON."""

from __future__ import annotations

import math
from typing import Any

from saddler_git.adapters.batch import Answer
from saddler_git.adapters.rollout import Result

_MARKS = {"C": 1.0, "P": 0.5, "I": 0.0, "N": 0.0, "yes": 1.0, "true": 1.0, "no": 0.0, "false": 0.0}
_CALLED_A_MODEL = "inspect_ai/model/_model.py"


def read_sample(sample: Any, wanted: str | None, began_scoring: bool) -> Answer:
    """`wanted` names the value that is the score. By default that is the first scorer's first."""
    values: dict[str, Any] = {}
    notes = [f"It reached its {sample['limit']['type']} limit."] if sample.get("limit") else []
    for scorer, score in (sample.get("scores") or {}).items():
        value = score["value"]
        named = value if isinstance(value, dict) else {scorer: value}
        values.update({name: each for name, each in named.items() if name not in values})
        # Most text scorers give the whole output as their explanation.
        explanation = score.get("explanation") not in (None, _output(sample))
        notes.append(f"{scorer}: {value}. {score['explanation'] if explanation else ''}".strip())
    metrics = {name: n for name, value in values.items() if (n := _number(value)) is not None}
    number = metrics.get(wanted or next(iter(values), ""))
    error, is_outage = _error(sample), False
    if error and began_scoring:  # The scorer's fault is not the agent's.
        notes, number = [f"The scorer failed. {error}"], None
        is_outage = _CALLED_A_MODEL in sample["error"]["traceback"]
        error = notes[0] if is_outage else ""
    elif number is None:
        notes.append(f"No number is the score. Set `run.options.score` to one of {list(metrics)}.")
    usages = list((sample.get("model_usage") or {}).values())
    costs = [usage.get("total_cost") for usage in usages]
    result = Result(
        score=number,
        feedback="\n".join(notes),
        cost_usd=sum(costs) if costs and None not in costs else None,
        tokens=_tokens(usages) if usages else None,
        metrics=metrics,
        outage=is_outage,
    )
    return Answer(result, _output(sample), error, _messages(sample.get("messages") or []))


def _number(value: Any) -> float | None:
    """Inspect's own conversion gives 0 for a value that it cannot read."""
    if isinstance(value, str):
        value = _MARKS.get(value, _MARKS.get(value.lower(), value))
    try:
        return float(value) if math.isfinite(float(value)) else None
    except (TypeError, ValueError):
        return None


def _output(sample: Any) -> str:
    return str((sample.get("output") or {}).get("completion") or "")


def _error(sample: Any) -> str:
    error = sample.get("error")
    return f"{error['traceback'].strip()}\n{error['message']}".strip() if error else ""


def _tokens(usages: list[Any]) -> dict[str, int]:
    def total(*keys: str) -> int:
        return sum(usage.get(key) or 0 for usage in usages for key in keys)

    return {
        "input": total("input_tokens", "input_tokens_cache_write"),
        "cached": total("input_tokens_cache_read"),
        "output": total("output_tokens"),
    }


def _messages(messages: list[Any]) -> list[dict[str, Any]]:
    results = {m.get("tool_call_id"): m for m in messages if m["role"] == "tool"}

    def with_result(call: Any) -> dict[str, Any]:
        result = results.get(call["id"], {})
        failure = (result.get("error") or {}).get("message")
        return {
            "name": call["function"],
            "arguments": call["arguments"],
            "id": call["id"],
            "result": failure or _text(result) if result else None,
            "failed": bool(failure),
        }

    return [
        {
            "role": message["role"],
            "text": _text(message),
            "reasoning": _text(message, "reasoning"),
            "tool_calls": [with_result(call) for call in message.get("tool_calls") or []],
        }
        for message in messages
        if message["role"] != "tool"
    ]


def _text(message: Any, kind: str = "text") -> str:
    content = message["content"]
    parts = [{"type": "text", "text": content}] if isinstance(content, str) else content
    return "\n".join(part[kind] for part in parts if part["type"] == kind)
