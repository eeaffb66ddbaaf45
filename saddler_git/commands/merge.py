"""`merge`: merge a candidate, or a commit of the user's own, into a candidate and measure it."""

from msgspec.structs import replace

from saddler_git.commands.manual_candidate import CandidateMaker
from saddler_git.model.candidates import Candidate
from saddler_git.model.errors import UsageError


def merge(maker: CandidateMaker, first: str, second: str) -> Candidate:
    store, history, repository = maker.store, maker.lab.history, maker.store.repository
    ours, commit = store.candidate(history, first), store.commit(second, history)
    theirs = next((c for c in history.candidates if c.commit == commit), None)
    if (base := repository.git.maybe("merge-base", ours.commit, commit)) is None:
        raise UsageError(
            f"`{first}` and `{second}` share no history here.",
            "In a shallow clone, run `git fetch --unshallow`.",
        )
    name = f"candidate {theirs.number}" if theirs else commit[:7]
    parents = (ours.number, theirs.number) if theirs else (ours.number,)
    title = f"Merge {name} into candidate {ours.number}"
    draft = Candidate.merge(repository.tree_of(commit), parents, title)
    return maker.make(replace(draft, outsider=None if theirs else commit), repository.tree_of(base))
