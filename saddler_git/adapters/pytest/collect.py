"""List a suite's tests. Runs under the suite's Python."""

from __future__ import annotations

import json
import os

import pytest

from saddler_git.adapters.pytest.tests import InProcess, name_of, source_of
from saddler_git.adapters.rollout import exit_now, out


class Lister:
    def pytest_collection_finish(self, session: pytest.Session) -> None:
        tests = {
            name_of(test): {"test": source_of(test), "parameters": _parameters(test)}
            for test in session.items
        }
        # A test's description must not depend on where this copy of the suite lies.
        here = json.dumps(os.getcwd())[1:-1]  # noqa: PTH109
        (out() / "cases.json").write_text(json.dumps(tests).replace(here, "."))


def _parameters(test: pytest.Item) -> dict[str, object]:
    values = test.callspec.params if hasattr(test, "callspec") else {}
    return {name: _plain(value) for name, value in values.items()}


def _plain(value: object) -> object:
    """Convert to JSON values. Not by `repr`, which may hold an address that differs each run."""
    try:
        text = json.dumps(value, allow_nan=False, default=lambda part: type(part).__name__)
    except (TypeError, ValueError):
        return type(value).__name__
    return json.loads(text)


def main(args: list[str]) -> None:
    exit_now(pytest.main(["--collect-only", "-qq", *args], plugins=[InProcess(), Lister()]))
