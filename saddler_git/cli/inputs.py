"""A glimpse of a case's input, since an id that is only a hash tells a reader nothing."""

import re
from collections.abc import Iterable

from saddler_git.cli.output import console
from saddler_git.engine.store import RunStore
from saddler_git.model.errors import UsageError
from saddler_git.model.text import printable
from saddler_git.rollouts.judges.text import as_text

_HASH = re.compile("[0-9a-f]{12}")
_END = 18
"""Half of what `show` has left of 80 columns."""


def glimpse(input: object) -> str:
    """Both ends, since the inputs of one set often start alike."""
    line = "" if input is None else " ".join(as_text(input).split())
    return printable(line if len(line) <= 2 * _END else f"{line[: _END - 1]}…{line[-_END:]}")


def glimpses(store: RunStore, ids: Iterable[str]) -> dict[str, str]:
    """From the working tree's cases. Dev is for a terminal alone, since a CI job's log is kept."""
    if not (hashed := set(filter(_HASH.fullmatch, ids))):
        return {}
    # YAML is slow to import, and a run is read without its settings otherwise.
    from saddler_git.config.cases import load_cases
    from saddler_git.config.project import load_project

    try:
        cases = load_cases(load_project(store.repository.root, store.config))
    except UsageError:
        return {}
    shown = cases.of("train", "dev") if console().is_terminal else cases.of("train")
    return {case.id: glimpse(case.input) for case in shown if case.id in hashed}
