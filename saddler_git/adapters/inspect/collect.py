"""List a task's samples, and the files that its scores depend on. Runs under the task's Python."""

from __future__ import annotations

import inspect
import json
import os
import sys
from pathlib import Path
from typing import Any

from saddler_git.adapters.inspect.task import cases_of, load_task
from saddler_git.adapters.rollout import exit_now, out

_DATA = (".json", ".jsonl", ".csv", ".tsv", ".parquet", ".xlsx", ".yaml", ".yml", ".gz")


def main(task: str, task_args: dict[str, Any]) -> None:
    opened: set[Path] = set()

    def note_open(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and str(arguments[0]).endswith(_DATA):
            opened.add(Path(arguments[0]).absolute())

    # A task may read its samples by code of its own, and then its data set names no file.
    sys.addaudithook(note_open)
    loaded = load_task(task, task_args)
    scorers = [getattr(inspect.unwrap(scorer), "__code__", None) for scorer in loaded.scorer]
    scoring = [code.co_filename for code in scorers if code]
    scoring += [loaded.dataset.location] if loaded.dataset.location else []
    listing = {
        "cases": cases_of(loaded),
        "scoring": [os.path.relpath(file) for file in scoring],
        "read": sorted(map(os.path.relpath, opened)),
    }
    (out() / "cases.json").write_text(json.dumps(listing))
    exit_now(0)
