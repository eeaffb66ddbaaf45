"""List the runs in a repository."""

from saddler_git.evodag.journal import Journal
from saddler_git.evodag.lock import private_folder
from saddler_git.evodag.repository import Repository
from saddler_git.model.events import Started


def journals(repository: Repository) -> list[Journal]:
    """All journals, whether they were written in this clone or fetched."""
    names = {ref.split("/")[2] for ref in repository.refs("refs/saddler/*/journal")}
    files = private_folder(repository).glob("*/journal.jsonl")
    names |= {file.parent.name for file in files if file.stat().st_size}
    return [Journal(repository, name) for name in sorted(names)]


def run_names(repository: Repository) -> list[str]:
    return [journal.name for journal in journals(repository) if journal.is_run]


def runs_of(repository: Repository, config: str) -> dict[str, Started]:
    """The runs of one settings file, oldest first."""
    found = {name: Journal(repository, name).started() for name in run_names(repository)}
    ours = [(s.created, name, s) for name, s in found.items() if s and s.config == config]
    return {name: started for _, name, started in sorted(ours)}
