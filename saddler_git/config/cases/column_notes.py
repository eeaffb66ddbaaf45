"""Tell the user of columns that the agent does not get on standard input, and how to pass them."""

from collections.abc import Iterator, Sequence

import msgspec
from msgspec.structs import replace

from saddler_git.config.cases.cells import all_cells, is_blank, is_within, normalized
from saddler_git.config.cases.columns import Columns
from saddler_git.config.cases.names import names_choices, names_input_part
from saddler_git.config.cases.rows import CaseRow
from saddler_git.config.settings import CaseSettings
from saddler_git.config.text import Place, listing
from saddler_git.config.yaml_nodes import flow_yaml
from saddler_git.model.cases import Case
from saddler_git.model.text import printable

_SAMPLE = 100


def whole_input(
    columns: Columns, rows: Sequence[CaseRow], cases: Sequence[Case], visible: Sequence[str]
) -> tuple[str, ...]:
    """The input's columns and those that seem to belong with them, or none if there are no such."""
    if any(case.turns or (case.files and not columns.input) for case in cases):
        return ()
    readable = {
        path
        for case in cases[:_SAMPLE]
        for path, cell in all_cells(case.extra)
        if not is_blank(cell)
    }
    paths = dict.fromkeys(path for row in rows[:_SAMPLE] for path, _ in all_cells(row.cells))
    given = set(map(normalized, columns.inputs))
    chosen: list[str] = []
    for path in paths:
        is_decided = any(is_within(path, other) for other in (*given, *visible, *chosen))
        holds_input = any(is_within(other, path) for other in given)
        is_part = path in readable and not (is_decided or holds_input) and names_input_part(path)
        if is_part or normalized(path) in given:
            chosen.append(path)
    # `a` to `j` name choices only if there are several.
    if sum(len(path) == 1 and names_choices(path) for path in chosen) == 1:
        chosen = [path for path in chosen if len(path) > 1 or normalized(path) in given]
    if not (chosen or given):
        chosen = [
            p
            for p in paths
            if p in readable and normalized(p) in columns.extra - set(map(normalized, visible))
        ]
    return () if given.issuperset(map(normalized, chosen)) else tuple(chosen)


def input_notes(
    columns: Columns, whole: tuple[str, ...], is_empty: bool, settings: CaseSettings, place: Place
) -> Iterator[str]:
    remedy = "`cases.fields.input` chooses the columns."
    if whole:
        fields = replace(settings.fields, input=whole if whole[1:] else whole[0])
        line = flow_yaml(msgspec.to_builtins(replace(settings, fields=fields)))
        remedy = f"To pass that, set `cases: {printable(line)}`."
    if is_empty and (whole or columns.expected):
        yield f"{place}: no column is the input, so the agent's standard input is empty. {remedy}"
    elif whole:
        unsent = [path for path in whole if normalized(path) not in map(normalized, columns.inputs)]
        yield f"{place}: the agent's standard input leaves out {listing(unsent)}. {remedy}"
    if columns.input_ends_in_reply:
        yield (
            f"{place}: the last assistant message of each conversation is taken for its answer, "
            "and the agent gets the messages before it."
        )


def withheld_note(paths: Sequence[str], place: Place) -> str:
    it = "them" if paths[1:] else "it"
    return (
        f"{place}: withheld {listing(paths)} from the agent, which could read the answer there. "
        f"List {it} in `cases.fields.hidden` to confirm that, or in `visible` to pass {it} on."
    )


def readable_note(paths: Sequence[str], place: Place) -> str:
    return (
        f"{place}: the agent could read the answer in {listing(paths)}. This run began before such "
        "columns were withheld, and goes on as it began. `test` and `iterate --new` withhold them."
    )
