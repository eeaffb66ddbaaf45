"""`--worktree`: the user's uncommitted changes as a commit that no branch points to."""

from saddler_git.adapters.adapt import adapt
from saddler_git.config.project import load_project
from saddler_git.engine.progress import Progress
from saddler_git.engine.store import RunStore
from saddler_git.evodag.git import joined
from saddler_git.model.errors import UsageError
from saddler_git.model.text import listed


def worktree_commit(store: RunStore, revision: str, progress: Progress) -> str:
    """What `git add -A && git commit` would make, but on a private index. HEAD if nothing changed.

    Untracked cases, settings and linked files are left out: they are read where they lie.
    """
    repository = store.repository
    head = repository.resolve("HEAD")
    if store.commit(revision) != head:
        raise UsageError(
            f"`--worktree` measures the files as they are, and `{revision}` is not checked out.",
            f"Leave out either `--worktree` or `{revision}`.",
        )
    scope = adapt(load_project(repository.root, store.config)).project.scope
    committed = repository.tree_of(head)
    tracked = repository.entries(committed)
    paths = [
        path
        for path in repository.dirty()
        if path in tracked
        or not (path == store.config or scope.is_case_file(path) or scope.is_linked(path))
    ]
    with repository.index(committed) as git:
        git("update-index", "--add", "--remove", "--replace", "-z", "--stdin", stdin=joined(paths))
        tree = git("write-tree", "--missing-ok")
    if tree == committed:
        progress.say("There are no uncommitted changes, so HEAD is measured.")
        return head
    commit = repository.commit(tree, [head], "Uncommitted changes\n")
    changed = list(repository.changed(committed, tree))
    progress.say(f"{commit[:7]} is HEAD with the uncommitted changes to {listed(changed, 5)}.")
    return commit
