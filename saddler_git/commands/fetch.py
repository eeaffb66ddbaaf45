"""`fetch`: bring runs here from a remote. If one of them clashes, none is changed."""

from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass

from saddler_git.commands.transfer import JournalCopy, Transfer, clash
from saddler_git.engine.run import open_run
from saddler_git.evodag.journal import Journal
from saddler_git.evodag.refs import Refs, check_name, combined_trees
from saddler_git.evodag.remotes import Remote
from saddler_git.evodag.repository import Repository
from saddler_git.evodag.runs import run_names
from saddler_git.evodag.traces import TraceStore
from saddler_git.evodag.transfer import add_traces, journal_at
from saddler_git.model.errors import Refused, UsageError
from saddler_git.model.text import listed


@dataclass(frozen=True)
class _IncomingRun:
    theirs: JournalCopy
    ours: JournalCopy
    """Empty if the run is new here."""

    @property
    def events(self) -> int:
        return self.theirs.events_beyond(self.ours)


def fetch(remote: Remote, run: str | None, alias: str | None, traces: bool) -> list[Transfer]:
    """Fetch every run, or the one that is named. `alias` is the name that it gets here."""
    repository, there = remote.repository, remote.refs("refs/saddler/*")
    names = _names(remote, there, run)
    parts = ("journal", "candidates/*", "pending/*", *(["traces"] if traces else []))
    refs = (f"refs/saddler/{name}/{part}" for name in names for part in parts)
    with remote.fetched(*(ref for ref in refs if ref in there or "*" in ref)) as fetched:
        copies = [
            JournalCopy(name, journal_at(repository, fetched[f"refs/saddler/{name}/journal"]))
            for name in names
        ]
        for copy in copies:
            _refuse_incomplete(copy, fetched, remote)
        runs = _match_to_local(remote, copies, alias)
        _store_journals(repository, [incoming for incoming in runs if incoming.events], fetched)
        return [_rebuild(remote, incoming, fetched) for incoming in runs]


def _names(remote: Remote, there: Mapping[str, str], run: str | None) -> list[str]:
    names = [parts[2] for ref in there if (parts := ref.split("/"))[3:] == ["journal"]]
    if run and run not in names:
        raise UsageError(
            f"There is no run `{run}` on {remote.name}.", f"Runs there: {listed(names) or 'none'}."
        )
    return [run] if run else names


def _refuse_incomplete(copy: JournalCopy, fetched: Mapping[str, str], remote: Remote) -> None:
    for number, candidate in enumerate(copy.history.candidates):
        if fetched.get(f"refs/saddler/{copy.name}/candidates/{number}") != candidate.commit:
            raise Refused(
                f"{remote.name} has the journal of {copy.name}, but not its candidate {number}.",
                "Run `git saddler push` where the run was made. `--run` fetches another alone.",
            )


def _match_to_local(
    remote: Remote, copies: list[JournalCopy], alias: str | None
) -> list[_IncomingRun]:
    repository = remote.repository
    local = {n: JournalCopy(n, Journal(repository, n).content()) for n in run_names(repository)}

    def under(name: str) -> JournalCopy:
        return local.get(name) or JournalCopy(name, b"")

    def local_copy(theirs: JournalCopy) -> JournalCopy:
        """The local run of the same name, or else the one that `--as` made of it before."""
        others = (copy for name, copy in local.items() if name not in {c.name for c in copies})
        fitting = (copy for copy in (under(theirs.name), *others) if copy.agrees_with(theirs))
        return next(fitting, under(theirs.name))

    if alias:
        clashing = [copy for copy in copies if not under(copy.name).agrees_with(copy)]
        if len(meant := clashing or copies) != 1:
            names = listed([copy.name for copy in copies]) or "none"
            raise UsageError("`--as` names one run.", f"Say which with `--run`. There: {names}.")
        runs = [_IncomingRun(meant[0], under(alias))]
    else:
        runs = [_IncomingRun(copy, local_copy(copy)) for copy in copies]
    for theirs, ours in ((incoming.theirs, incoming.ours) for incoming in runs):
        check_name(repository, ours.name)
        if not ours.agrees_with(theirs):
            raise Refused(
                f"`{alias}` is taken."
                if alias
                else clash(ours.against(theirs), ours.name, remote.name),
                "Nothing was changed. Keep both, by giving theirs another name: "
                f"`git saddler fetch --run {theirs.name} --as NAME`",
            )
    return runs


def _store_journals(
    repository: Repository, runs: list[_IncomingRun], fetched: Mapping[str, str]
) -> None:
    """Move the refs of the journals, and of the objects that they name, in one transaction."""
    wanted: dict[str, str] = {}
    with ExitStack() as locks:
        for incoming in runs:
            journal = Journal(repository, incoming.ours.name)
            locks.enter_context(journal.locked())
            if journal.content() != incoming.ours.content:
                raise Refused(f"{journal.name} was continued meanwhile.", "Repeat the command.")
            history, hidden = incoming.theirs.history, Refs(repository, journal.name).hidden
            wanted[journal.ref] = fetched[f"refs/saddler/{incoming.theirs.name}/journal"]
            wanted |= {f"{hidden}/candidates/{c.number}": c.commit for c in history.candidates}
            trees = repository.existing([*history.waiting, *combined_trees(history)])
            wanted |= {f"{hidden}/pending/{tree}": tree for tree in trees}
        if wanted:
            current = repository.refs("refs/saddler")
            repository.move({ref: (current.get(ref), new) for ref, new in wanted.items()}, "fetch")


def _rebuild(remote: Remote, incoming: _IncomingRun, fetched: Mapping[str, str]) -> Transfer:
    """Rebuild the write-ahead file, branches and notes, unless the run is locked."""
    journal, added = Journal(remote.repository, incoming.ours.name), 0
    traces = fetched.get(f"refs/saddler/{incoming.theirs.name}/traces")
    if traces or not journal.is_locked:
        with open_run(journal):
            if traces:
                added = add_traces(remote.repository, traces, TraceStore(journal).ref)
    history = (incoming.theirs if incoming.events else incoming.ours).history
    return Transfer(
        run=journal.name,
        remote=remote.name,
        remote_run=incoming.theirs.name,
        events=incoming.events,
        traces=added,
        candidates=len(history.candidates) - 1,
        best_candidate=history.best.number,
    )
