"""The user's repository, reached without touching their HEAD, index or files."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property, lru_cache
from pathlib import Path
from typing import NamedTuple

from saddler_git.evodag.git import Git, GitError, fields, joined
from saddler_git.model.errors import UsageError
from saddler_git.model.patches import FileChange
from saddler_git.model.text import listed
from saddler_git.process.scratch import small_folder

SYMLINK, SUBMODULE, ABSENT = "120000", "160000", "000000"


class TreeEntry(NamedTuple):
    mode: str
    id: str


class Repository:
    """Methods take tree ids, never refs, so that their results can be cached."""

    def __init__(self, root: Path, git_dir: Path, common: Path) -> None:
        self.root, self.git_dir, self.common = root, git_dir, common
        self.git = Git(root, {"GIT_DIR": str(git_dir), "GIT_WORK_TREE": str(root)})
        # Cache few listings and indexes, which grow with the repository. Diffs are small.
        self.entries, self._index_of = lru_cache(8)(self._entries), lru_cache(8)(self._read_tree)
        self.changed = lru_cache(256)(self._changed)

    @classmethod
    def open(cls, path: Path, env: Mapping[str, str] | None = None) -> "Repository":
        asked = "--show-toplevel", "--git-dir", "--git-common-dir", "--show-object-format"
        try:
            found = Git(path, env)("rev-parse", "--path-format=absolute", *asked)
        except GitError as error:
            why = error.cause.partition("fatal: ")[2]
            raise UsageError(
                f"{path} is not in a git work tree.",
                "Change to your agent's repository, or make one with `git init`."
                if why.startswith("not a git repository")
                else f"Git says: {why}",
            ) from error
        root, git_dir, common, hashes = found.split("\n")
        if hashes != "sha1":
            raise UsageError(
                "This repository uses SHA-256 object names, which libgit2 cannot read.",
                "Copy it to a SHA-1 repository with `git fast-export` and `git fast-import`.",
            )
        return cls(Path(root), Path(git_dir), Path(common))

    def resolve(self, revision: str) -> str:
        """The commit that a git revision names."""
        name = f"{revision}^{{commit}}"
        if commit := self.git.maybe("rev-parse", "--verify", "--end-of-options", name):
            return commit
        if revision == "HEAD":
            raise UsageError("This repository has no commit yet.", "Commit your agent first.")
        branches = (ref.removeprefix("refs/heads/") for ref in self.refs("refs/heads/*"))
        raise UsageError(
            f"There is no revision `{revision}`.",
            f"Check its name, or fetch it. Branches here: {listed(list(branches), 5) or 'none'}.",
        )

    def tree_of(self, commit: str) -> str:
        return self.git("rev-parse", f"{commit}^{{tree}}")

    def _entries(self, tree: str) -> Mapping[str, TreeEntry]:
        rows = (row.partition("\t") for row in fields(self.git.raw("ls-tree", "-r", "-z", tree)))
        return {path: TreeEntry(*info.split()[::2]) for info, _, path in rows}

    def paths(self, tree: str) -> list[str]:
        return list(self.entries(tree))

    def _changed(self, old: str, new: str) -> Mapping[str, tuple[TreeEntry, TreeEntry]]:
        rows = fields(self.git.raw("diff-tree", "-r", "-z", "--no-renames", old, new))
        infos = (info.removeprefix(":").split() for info in rows[::2])
        return {
            path: (TreeEntry(old_mode, old_id), TreeEntry(new_mode, new_id))
            for path, (old_mode, new_mode, old_id, new_id, _) in zip(rows[1::2], infos, strict=True)
        }

    def changes(self, old: str, new: str) -> list[FileChange]:
        changed = self.changed(old, new)
        sides = (entry for pair in changed.values() for entry in pair)
        files = [entry.id for entry in sides if entry.mode not in (ABSENT, SUBMODULE)]
        content = dict(zip(files, self.blobs(files), strict=True))

        def read(entry: TreeEntry) -> bytes | None:
            return entry.id.encode() if entry.mode == SUBMODULE else content.get(entry.id)

        return [
            FileChange(path, read(before), read(after), after.mode in (SYMLINK, SUBMODULE))
            for path, (before, after) in changed.items()
        ]

    def diff(self, old: str, new: str, keep: Callable[[str], bool]) -> str:
        if hidden := {p: pair[0] for p, pair in self.changed(old, new).items() if not keep(p)}:
            new = self.amended(new, hidden)
        return self.git.raw("diff-tree", "-r", "-p", "-M", old, new).decode(errors="replace")

    def blobs(self, ids: Sequence[str]) -> list[bytes]:
        output = self.git.raw("cat-file", "--batch", stdin="".join(f"{i}\n" for i in ids).encode())
        found, at = [], 0
        for wanted in ids:
            start = output.index(b"\n", at) + 1
            size = output[at:start].split()[-1]
            if not size.isdigit():
                raise GitError(f"The object {wanted} is missing.", "Run `git saddler fsck`.")
            found.append(output[start : start + int(size)])
            at = start + int(size) + 1
        return found

    def existing(self, ids: Iterable[str]) -> list[str]:
        """The ids whose objects exist in this repository."""
        asked = "".join(f"{each}\n" for each in ids if each.strip("0")).encode()
        rows = self.git("cat-file", "--batch-check=%(objectname)", stdin=asked).splitlines()
        return [row for row in rows if " " not in row]

    def store(self, content: bytes) -> str:
        return self.git("hash-object", "-w", "--stdin", stdin=content)

    @contextmanager
    def index(self, tree: str, work_tree: Path | None = None) -> Iterator[Git]:
        """`git` on a private index that holds `tree`."""
        with self._private_index(work_tree or self.root) as (git, file):
            file.write_bytes(self._index_of(tree))
            yield git

    def _read_tree(self, tree: str) -> bytes:
        with self._private_index(self.root) as (git, file):
            git("read-tree", tree)
            return file.read_bytes()

    @contextmanager
    def _private_index(self, work_tree: Path) -> Iterator[tuple[Git, Path]]:
        with small_folder() as folder:
            file = folder / "index"
            private = {"GIT_INDEX_FILE": str(file), "GIT_WORK_TREE": str(work_tree)}
            yield Git(work_tree, self.git.env | private), file

    def amended(self, tree: str, entries: Mapping[str, TreeEntry]) -> str:
        """`tree` with these entries set, or removed where they are `ABSENT`."""
        with self.index(tree) as git:
            rows = (f"{entry.mode} {entry.id}\t{path}" for path, entry in entries.items())
            git("update-index", "-z", "--index-info", stdin=joined(rows))
            return git("write-tree", "--missing-ok")

    def extract(self, tree: str, into: Path, keep: Callable[[str], bool]) -> None:
        into.mkdir(parents=True, exist_ok=True)
        kept = {path: entry for path, entry in self.entries(tree).items() if keep(path)}
        with self.index(tree) as git:
            prefix = f"--prefix={into.absolute()}/"
            git("checkout-index", "--force", prefix, "-z", "--stdin", stdin=joined(kept))
        for path, entry in kept.items():
            # A submodule that the user has not checked out is empty for them too.
            if entry.mode == SUBMODULE and (inner := self.root / path / ".git").exists():
                place = {"GIT_DIR": str(inner), "GIT_WORK_TREE": str(inner.parent)}
                module = Repository.open(inner.parent, place)
                module.extract(entry.id, into / path, _below(path, keep))

    def commit(self, tree: str, parents: Sequence[str], message: str) -> str:
        flags = [flag for parent in parents for flag in ("-p", parent)]
        git = Git(self.root, self.git.env | self.identity)
        return git("commit-tree", "--no-gpg-sign", *flags, tree, stdin=message.encode())

    @cached_property
    def identity(self) -> dict[str, str]:
        """Variables that give git a name to commit under, where the user has set none."""
        return {
            f"GIT_{role}_{key}": value
            for role in ("AUTHOR", "COMMITTER")
            if self.git.maybe("var", f"GIT_{role}_IDENT") is None
            for key, value in (("NAME", "git saddler"), ("EMAIL", "saddler@localhost"))
        }

    def refs(self, *patterns: str) -> dict[str, str]:
        rows = self.git("for-each-ref", "--format=%(refname) %(objectname)", *patterns)
        return {ref: target for ref, _, target in (row.partition(" ") for row in rows.splitlines())}

    def tip(self, ref: str) -> str | None:
        return self.refs(ref).get(ref)

    def move(self, moves: Mapping[str, tuple[str | None, str | None]], why: str) -> None:
        """Move refs atomically from their old ids to new ones. None means no such ref."""
        null = "0" * 40
        rows = (f"update {ref} {new or null} {old or null}\n" for ref, (old, new) in moves.items())
        self.git("update-ref", "-m", f"saddler: {why}", "--stdin", stdin=os.fsencode("".join(rows)))

    def worktrees(self) -> dict[Path, str | None]:
        """Each work tree, and the branch that it has checked out."""
        found: dict[Path, str | None] = {}
        for row in fields(self.git.raw("worktree", "list", "--porcelain", "-z")):
            key, _, value = row.partition(" ")
            if key == "worktree":
                found[path := Path(value)] = None
            elif key == "branch":
                found[path] = value
        return found

    def dirty(self, untracked: bool = True) -> list[str]:
        """Paths with uncommitted changes."""
        asked = "status", "--porcelain", "-z", "--no-renames", "-uall" if untracked else "-uno"
        return [row[3:] for row in self.git.as_user(*asked).split("\0")[:-1]]


def _below(folder: str, keep: Callable[[str], bool]) -> Callable[[str], bool]:
    return lambda path: keep(f"{folder}/{path}")
