"""The branch of a request: its commits, and a name that is free for it."""

import logging
from collections.abc import Mapping, Sequence
from itertools import count

from saddler_git.evodag.git import Git
from saddler_git.evodag.repository import Repository
from saddler_git.review.already_merged import TreeDiff
from saddler_git.review.markdown import inert

log = logging.getLogger("saddler_git")

_COMMITTER = "git saddler"


def commit_diffs(repository: Repository, diffs: Sequence[TreeDiff], parent: str) -> list[str]:
    """Commit each diff with its candidate's message. The same diffs give the same commit ids."""
    commits = []
    for diff in diffs:
        name, email, date, message = _read(
            repository, diff.candidate.commit, "%an", "%ae", "%at", "%B"
        )
        latest = max(int(date), int(_read(repository, parent, "%ct")[0]))
        env = {
            "GIT_AUTHOR_NAME": name,
            "GIT_AUTHOR_EMAIL": email,
            "GIT_AUTHOR_DATE": f"@{date} +0000",
            "GIT_COMMITTER_NAME": _COMMITTER,
            "GIT_COMMITTER_EMAIL": email,
            "GIT_COMMITTER_DATE": f"@{latest} +0000",
        }
        git = Git(repository.root, repository.git.env | env)
        text = inert(message).encode()
        parent = git("commit-tree", "--no-gpg-sign", "-p", parent, diff.after, stdin=text)
        commits.append(parent)
    return commits


def point_branch(
    repository: Repository, prefix: str, tip: str, remote_refs: Mapping[str, str]
) -> str:
    """Point a branch at `tip`, and return its name.

    A branch that is checked out, or has a person's commit locally or on the remote, is skipped.
    """
    local_refs, checked_out = repository.refs("refs/heads/saddler"), repository.worktrees().values()
    for number in count(1):
        branch = prefix if number == 1 else f"{prefix}-{number}"
        ref = f"refs/heads/{branch}"
        tips = filter(None, (local_refs.get(ref), remote_refs.get(ref)))
        if any(_read(repository, each, "%cn") != [_COMMITTER] for each in tips):
            log.warning(f"{branch} holds a commit of someone's own, and was left as it is.")
        elif ref in checked_out and local_refs.get(ref) != tip:
            log.warning(f"{branch} is checked out, and was left as it is.")
        else:
            break
    if local_refs.get(ref) != tip:
        repository.move({ref: (local_refs.get(ref), tip)}, "build a request")
    return branch


def _read(repository: Repository, commit: str, *formats: str) -> list[str]:
    flags = "--no-show-signature", "--encoding=UTF-8", f"--format={'%x00'.join(formats)}"
    return repository.git("log", "-1", *flags, commit).split("\0")
