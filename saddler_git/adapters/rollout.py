"""Helpers for an adapter's script: read the case, write the result. Runs on Python 3.9 and up."""

from __future__ import annotations

import json
import os
import sys
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, NoReturn

OUTAGE = 125


@dataclass(frozen=True)
class Result:
    """With no score, the rollout is invalid. With `outage` it is tried again as well."""

    score: float | None = None
    feedback: str = ""
    cost_usd: float | None = None
    tokens: int | dict[str, int] | None = None
    outage: bool = False
    metrics: dict[str, float] | None = None

    def to_json(self) -> str:
        known = {name: value for name, value in asdict(self).items() if value is not None}
        del known["outage"]
        return json.dumps(known)

    def save(self) -> None:
        """Write result.json atomically, since a timeout can come at any moment."""
        draft = out() / "result.tmp"
        draft.write_text(self.to_json())
        draft.replace(out() / "result.json")


def case() -> Any:
    return json.loads(Path(os.environ["SADDLER_CASE"]).read_bytes())


def work() -> Path:
    return Path(os.environ["SADDLER_WORK"])


def out() -> Path:
    return Path(os.environ["SADDLER_OUT"])


def finish(result: Result) -> NoReturn:
    result.save()
    if result.outage:
        exit_now(OUTAGE, result.feedback)
    exit_now(0)


def exit_now(code: int, cause: str = "") -> NoReturn:
    """Exit without raising: an agent's loop could catch that, or a stray thread could delay it."""
    if cause:
        print(cause, file=sys.stderr)
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(code)
