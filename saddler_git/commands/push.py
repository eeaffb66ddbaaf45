"""`push`: bring a remote's copy of a run up to ours, in one atomic step."""

import logging

from saddler_git.commands.transfer import JournalCopy, Transfer, clash
from saddler_git.engine.run import open_run
from saddler_git.evodag.bundle import Bundle
from saddler_git.evodag.hooks import CHECKED
from saddler_git.evodag.journal import Journal
from saddler_git.evodag.leaks import known_secrets, leaks
from saddler_git.evodag.refs import Refs, check_name, combined_trees
from saddler_git.evodag.remotes import TRANSFER_REFS, Move, Remote, is_bundle
from saddler_git.evodag.traces import TraceStore
from saddler_git.evodag.transfer import add_traces, journal_at
from saddler_git.model.errors import Refused, Unfinished
from saddler_git.model.value import digest

log = logging.getLogger("saddler_git")


def destination(journal: Journal, name: str | None) -> Remote:
    """A remote, or a bundle file that holds the run but not the history before its seed."""
    repository, started = journal.repository, journal.started()
    if not (name and is_bundle(repository, name) and started):
        return Remote.named(repository, name)
    return Bundle(repository, name, repository.git("rev-parse", f"{started.seed.commit}^@").split())


def push(
    journal: Journal, remote: Remote, name: str, traces: bool, allow_secrets: bool
) -> Transfer:
    """`name` is the run's name there. A run in progress is sent as far as it is in git."""
    repository = journal.repository
    check_name(repository, name)
    if not journal.is_locked:
        with open_run(journal):
            pass  # this publishes the last steps of a run that was killed
    if not (tip := repository.tip(journal.ref)):
        raise Unfinished(f"{journal.name} has only just begun.", "Push it after its first round.")
    pushing = _Push(remote, JournalCopy(journal.name, journal_at(repository, tip)), name)
    moves = pushing.plan(tip)
    sent = {ref: move.new for ref, move in moves.items() if move.new}
    if not allow_secrets and (found := list(leaks(repository, sent, remote.has(pushing.there)))):
        raise Refused(
            "\n".join(found[:10]),
            "Nothing was sent. If that is no secret, or is revoked, add `--allow-secrets`.",
        )
    return pushing.send(moves, TraceStore(journal).ref if traces else None)


class _Push:
    def __init__(self, remote: Remote, ours: JournalCopy, name: str) -> None:
        self._remote, self._repository, self._ours = remote, remote.repository, ours
        self._refs = refs = Refs(remote.repository, name)
        self._journal = f"{refs.hidden}/journal"
        self.there = remote.refs(f"{refs.hidden}/*", f"{refs.branches}/*")
        tip = self.there.get(self._journal)
        with remote.fetched(*([self._journal] if tip else [])):
            self._theirs = JournalCopy(name, journal_at(self._repository, tip) if tip else b"")

    def plan(self, journal_tip: str) -> dict[str, Move]:
        wanted: dict[str, str | None] = {**self._refs.wanted(self._ours.history), **self._pins()}
        commits = {None, *(candidate.commit for candidate in self._ours.history.candidates)}
        branches = (ref for ref in wanted if ref.startswith(self._refs.branches))
        foreign = [ref for ref in branches if self.there.get(ref) not in commits]
        self._refuse_a_clash(bool(foreign))
        for ref in foreign:
            branch = ref.removeprefix("refs/heads/")
            log.warning(f"{branch} was not moved: on {self._remote.name} it holds other commits.")
            del wanted[ref]
        moves = {ref: Move(self.there.get(ref), new) for ref, new in wanted.items()}
        moves = {ref: move for ref, move in moves.items() if move.old != move.new}
        if self._ours.content != self._theirs.content:
            moves[self._journal] = Move(self.there.get(self._journal), journal_tip)
        return moves

    def send(self, moves: dict[str, Move], traces: str | None) -> Transfer:
        ref, added = f"{self._refs.hidden}/traces", 0
        with self._remote.fetched(*([ref] if traces and ref in self.there else [])) as fetched:
            if traces and (ours := self._repository.tip(traces)):
                mask = known_secrets(self._repository).mask_bytes
                if added := add_traces(self._repository, ours, f"{TRANSFER_REFS}/{ref}", mask):
                    new = self._repository.resolve(f"{TRANSFER_REFS}/{ref}")
                    moves = moves | {ref: Move(fetched.get(ref), new)}
            if moves:
                self._remote.push(moves, {CHECKED: "1"})
        history = self._ours.history
        return Transfer(
            run=self._ours.name,
            remote=self._remote.name,
            remote_run=self._theirs.name,
            events=self._ours.events_beyond(self._theirs),
            traces=added,
            candidates=len(history.candidates) - 1,
            best_candidate=history.best.number,
        )

    def _refuse_a_clash(self, foreign_branches: bool) -> None:
        """Branches with no journal are those of a run that was pushed with plain git."""
        name, remote = self._theirs.name, self._remote.name
        relation = self._ours.against(self._theirs)
        if relation == "behind":
            raise Refused(
                f"{name} has gone further on {remote} than here.", "Run `git saddler fetch`."
            )
        if foreign_branches and not self._theirs.content:
            relation = "another run"
        if relation in ("diverged", "another run"):
            raise Refused(
                clash(relation, name, remote),
                "Nothing was sent. Keep both: `git saddler push --as NAME` sends yours under "
                "another name, and `git saddler fetch --as NAME` gets theirs.",
            )

    def _pins(self) -> dict[str, str | None]:
        """Each tree goes in a commit, since not every server lets a ref name a tree."""
        history, folder = self._ours.history, f"{self._refs.hidden}/pending/"
        pins: dict[str, str | None] = {ref: None for ref in self.there if ref.startswith(folder)}
        message = f"Hold a patch until its verdict\n\nSaddler-Run: {history.name}\n"
        for tree in self._repository.existing(history.waiting):
            pin = self.there.get(folder + tree)
            pins[folder + tree] = pin or self._repository.commit(
                tree, [history.seed.commit], message
            )
        # A run has a hundred or so of these, so they share one ref.
        if trees := self._repository.existing(combined_trees(history)):
            ref = f"{folder}combined-{digest(trees)}"
            pins[ref] = self.there.get(ref) or self._chain(trees)
        return pins

    def _chain(self, trees: list[str]) -> str:
        """The last of a line of commits, one for each tree."""
        history = self._ours.history
        tip = history.seed.commit
        message = f"Hold a set of patches that was measured\n\nSaddler-Run: {history.name}\n"
        for tree in trees:
            tip = self._repository.commit(tree, [tip], message)
        return tip
