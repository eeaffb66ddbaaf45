"""Which columns of a source are a case's id, input, answer and group."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

from saddler_git.config.cases.rows import MAX_COLUMNS, CaseRow, check_width
from saddler_git.config.settings import CaseSettings
from saddler_git.config.text import Place, listing, quote, suggest

ALIASES = {
    "id": ("case_id",),
    "input": ("question", "prompt", "query", "problem", "instruction", "task", "text"),
    "expected": (
        *("answer", "target", "expected_output", "expected_answer", "output", "label"),
        *("reference", "solution", "ground_truth", "gold", "ideal"),
    ),
}
"""Other column names that are recognised for each field."""


@lru_cache(maxsize=4 * MAX_COLUMNS)
def normalized(column: str) -> str:
    """The name by which a column is matched: `Expected Output ` is `expected_output`."""
    return re.sub(r"[\s_-]+", "_", column.strip().casefold())


def header_names(settings: CaseSettings) -> set[str]:
    fields = settings.fields
    inputs = fields.input if isinstance(fields.input, tuple) else (fields.input,)
    chosen = filter(None, (fields.id, *inputs, fields.expected, settings.group))
    return set(map(normalized, chosen)).union(ALIASES, *ALIASES.values())


@dataclass(frozen=True)
class Columns:
    """Normalized column names. A tuple of inputs keeps the spelling used in the settings."""

    id: str | None
    input: str | tuple[str, ...] | None
    expected: str | None
    group: str | None
    extra: frozenset[str]


def find_columns(rows: Sequence[CaseRow], settings: CaseSettings, source: Place) -> Columns:
    present = list(dict.fromkeys(normalized(column) for row in rows for column in row.cells))
    check_width(present, source)
    if not present:
        return Columns(None, None, None, None, frozenset())

    def named(column: str, key: str) -> str:
        if normalized(column) not in present:
            cause = f"no column {quote(column)}, which `cases.{key}` names"
            raise source.error(cause, suggest(normalized(column), present))
        return normalized(column)

    fields = settings.fields
    inputs = (fields.input,) if isinstance(fields.input, str) else fields.input or ()
    chosen = {
        "id": [named(fields.id, "fields.id")] if fields.id else [],
        "input": [named(column, "fields.input") for column in inputs],
        "expected": [named(fields.expected, "fields.expected")] if fields.expected else [],
    }
    if both := set(chosen["input"]) & set(chosen["expected"]):
        raise source.error(f"{listing(both)} is both input and answer", "Correct `cases.fields`.")
    free = [column for column in present if not any(column in c for c in chosen.values())]
    found = {role: columns or _by_alias(role, free, source) for role, columns in chosen.items()}
    first = {role: columns[0] if columns else None for role, columns in found.items()}
    return Columns(
        first["id"],
        fields.input if isinstance(fields.input, tuple) else first["input"],
        first["expected"],
        named(settings.group, "group") if settings.group else None,
        frozenset(present).difference(*found.values(), ALIASES, ("files", "must_pass")),
    )


def _by_alias(role: str, columns: list[str], source: Place) -> list[str]:
    found = [role] if role in columns else [c for c in columns if c in ALIASES[role]]
    if len(found) > 1:
        remedy = f"Choose with `cases: {{source: ..., fields: {{{role}: {found[0]}}}}}`."
        raise source.error(f"any of the columns {listing(found)} could be `{role}`", remedy)
    return found
