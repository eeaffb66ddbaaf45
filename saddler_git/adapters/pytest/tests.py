"""Name and describe tests, in the same way when they are listed and when one is run."""

from __future__ import annotations

import ast
import inspect
import os
import textwrap
from collections.abc import Iterator

import pytest


class InProcess:
    """Overrides a suite's `-n`: the workers of pytest-xdist would not have our plug-ins."""

    @pytest.hookimpl(hookwrapper=True)
    def pytest_cmdline_main(self, config: pytest.Config) -> Iterator[None]:
        config.option.numprocesses = 0
        yield


def name_of(test: pytest.Item) -> str:
    """The test's node id, relative to the settings' folder rather than to pytest's rootdir."""
    return f"{os.path.relpath(test.path)}::{test.nodeid.partition('::')[2]}"


def source_of(test: pytest.Item) -> str | None:
    """The test's source without decorators, which also hold dev and test cases' parameters."""
    try:
        source = inspect.getsource(test.function)  # type: ignore[attr-defined]
        # Unlike `dedent`, this parses a method with a string that starts in the first column.
        block = ast.parse(f"if 1:\n{source}" if source[0].isspace() else source).body[0]
    except (AttributeError, OSError, SyntaxError, TypeError):
        return None
    first = block.body[0].lineno - 1 if isinstance(block, ast.If) else block.lineno
    return textwrap.dedent("".join(source.splitlines(keepends=True)[first - 1 :]))
