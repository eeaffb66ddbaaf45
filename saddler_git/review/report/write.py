"""`report`: gather what the page shows, and put it in a file."""

from pathlib import Path

from saddler_git.engine.store import RunStore, fold
from saddler_git.evodag.diffs import diffs
from saddler_git.evodag.journal import Journal
from saddler_git.evodag.lock import make_private
from saddler_git.model.errors import UsageError
from saddler_git.model.value import Report
from saddler_git.review.report.page import render
from saddler_git.review.sealed_results import sealed_results

_TITLE_END = " · git saddler</title>".encode()
_HEAD_BYTES = 2000


class ReportFile(Report, frozen=True):
    run: str
    path: str


def write_report(store: RunStore, run: str | None, file: Path | None) -> ReportFile:
    journal = store.journal(run)
    file = file.resolve() if file else _default_path(journal)
    _refuse_to_overwrite(file)
    events = journal.read()
    history = fold(events, journal.name)
    pairs = {
        candidate.number: (history.candidates[candidate.parents[0]].tree, candidate.tree)
        for candidate in history.candidates[1:]
    }
    found = diffs(store.repository, pairs.values())
    changes = {number: found.get(pair, "") for number, pair in pairs.items()}
    page = render(
        history, events, changes, sealed_results(store, history), running=journal.is_locked
    )
    try:
        file.write_text(page, encoding="utf-8")
    except OSError as error:
        raise UsageError(f"Cannot write {file}: {error.strerror}.", "Name another file.") from error
    return ReportFile(history.name, str(file))


def _default_path(journal: Journal) -> Path:
    make_private(journal.folder)  # A fetched run may have none yet.
    return journal.folder / "report.html"


def _refuse_to_overwrite(file: Path) -> None:
    if file.is_file():
        with file.open("rb") as old:
            if (head := old.read(_HEAD_BYTES)) and _TITLE_END not in head:
                raise UsageError(f"{file} exists, and is not a report.", "Name another file.")
