"""`cases list`: each case as it was loaded, and what the agent gets of it."""

from saddler_git.adapters.adapt import adapt
from saddler_git.config.cases.cells import all_cells, is_within
from saddler_git.config.project import load_project
from saddler_git.engine.store import RunStore
from saddler_git.model.cases import SPLITS, Case, Split
from saddler_git.model.value import Report


class ListedCase(Report, frozen=True):
    split: Split
    id: str
    input: object
    columns: dict[str, object]
    """What else the agent can read in `SADDLER_CASE`."""
    files: str | None
    expected: object
    withheld: tuple[str, ...]
    """The names of what the agent cannot read."""


class CaseList(Report, frozen=True):
    cases: tuple[ListedCase, ...]
    """Train and dev. The test split is sealed."""
    sizes: dict[Split, int]
    notes: tuple[str, ...]


def list_cases(store: RunStore) -> CaseList:
    adapted = adapt(load_project(store.repository.root, store.config))
    cases, is_judged = adapted.cases, adapted.project.settings.run.judge is not None
    shown = (_listed(c, cases.split_of(c.id), is_judged) for c in cases.of("train", "dev"))
    return CaseList(tuple(shown), {split: len(cases.ids[split]) for split in SPLITS}, cases.notes)


def _listed(case: Case, split: Split, is_judged: bool) -> ListedCase:
    withheld = ["expected"] if is_judged and case.expected is not None else []
    readable = {path for path, _ in all_cells(case.extra)}
    for path, _ in all_cells(case.withheld):
        if path not in readable and not any(is_within(path, other) for other in withheld):
            withheld.append(path)
    return ListedCase(
        split, case.id, case.input, case.extra, case.files, case.expected, tuple(withheld)
    )
