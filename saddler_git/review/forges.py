"""Open or update a request through `gh` or `glab`, which hold the user's login."""

import os
import re
import shutil
import subprocess
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, Protocol, TypeVar
from urllib.parse import urlsplit

import msgspec

from saddler_git.evodag.remotes import Remote
from saddler_git.model.errors import Unfinished

T = TypeVar("T")
_TIMEOUT = 120


class RepositoryAddress(NamedTuple):
    host: str
    path: str


class Branches(NamedTuple):
    branch: str
    target: str


class OpenRequest(NamedTuple):
    number: int
    url: str


class Forge(Protocol):
    def find(self, branches: Branches) -> OpenRequest | None:
        """The open request from this repository's own branch, never a fork's of the same name."""

    def create(self, branches: Branches, title: str, body: str) -> str:
        """Returns its URL."""

    def update(self, number: int, title: str, body: str) -> None: ...


@dataclass(frozen=True)
class Program:
    name: str
    cwd: Path
    env: Mapping[str, str] = field(default_factory=dict)

    def __call__(self, *args: str, stdin: str = "") -> str:
        try:
            done = subprocess.run(
                [self.name, *args],
                cwd=self.cwd,
                env=os.environ | dict(self.env),
                input=stdin.encode(),
                capture_output=True,
                timeout=_TIMEOUT,
            )
        except subprocess.TimeoutExpired as error:
            raise Unfinished(f"`{self.name}` gave no answer in {_TIMEOUT} seconds.") from error
        if done.returncode:
            raise Unfinished(f"`{self.name}` failed: {os.fsdecode(done.stderr).strip()}")
        return os.fsdecode(done.stdout).strip()

    def read(self, kind: type[T], *args: str) -> T:
        try:
            return msgspec.json.decode(self(*args), type=kind)
        except msgspec.DecodeError as error:
            raise Unfinished(f"Cannot read the answer of `{self.name}`: {error}") from error


class _PullRequest(msgspec.Struct, rename="camel"):
    number: int
    url: str
    is_cross_repository: bool = False


class _MergeRequest(msgspec.Struct):
    iid: int
    web_url: str
    source_project_id: int
    target_project_id: int


class GitHub:
    def __init__(self, root: Path, address: RepositoryAddress) -> None:
        self._address = address
        self._gh = Program("gh", root, {"GH_REPO": "/".join(address), "GH_PROMPT_DISABLED": "1"})

    def find(self, branches: Branches) -> OpenRequest | None:
        flags = *self._flags(branches), "--json=number,url,isCrossRepository"
        found = self._gh.read(list[_PullRequest], "pr", "list", *flags)
        return next(
            (OpenRequest(r.number, r.url) for r in found if not r.is_cross_repository), None
        )

    def create(self, branches: Branches, title: str, body: str) -> str:
        flags = *self._flags(branches), f"--title={title}", "--body-file=-"
        return _url(self._gh("pr", "create", *flags, stdin=body))

    def update(self, number: int, title: str, body: str) -> None:
        # In the versions that distributions ship, `gh pr edit` asks for a field that is gone.
        host, path = self._address
        flags = f"--hostname={host}", "--method=PATCH", "--input=-"
        request = msgspec.json.encode({"title": title, "body": body}).decode()
        self._gh("api", f"repos/{path}/pulls/{number}", *flags, stdin=request)

    def _flags(self, branches: Branches) -> tuple[str, str]:
        return f"--head={branches.branch}", f"--base={branches.target}"


class GitLab:
    def __init__(self, root: Path, address: RepositoryAddress) -> None:
        self._url = f"https://{address.host}/{address.path}"
        self._glab = Program("glab", root)

    def find(self, branches: Branches) -> OpenRequest | None:
        flags = *self._flags(branches), f"--repo={self._url}", "--output=json"
        found = self._glab.read(list[_MergeRequest], "mr", "list", *flags)
        own = (r for r in found if r.source_project_id == r.target_project_id)
        return next((OpenRequest(r.iid, r.web_url) for r in own), None)

    def create(self, branches: Branches, title: str, body: str) -> str:
        flags = *self._flags(branches), f"--head={self._url}", "--yes"
        return _url(self._write("create", *flags, title=title, body=body))

    def update(self, number: int, title: str, body: str) -> None:
        self._write("update", str(number), title=title, body=body)

    def _write(self, *args: str, title: str, body: str) -> str:
        text = f"--title={title}", f"--description={body}"
        return self._glab("mr", *args, f"--repo={self._url}", *text)

    def _flags(self, branches: Branches) -> tuple[str, str]:
        return f"--source-branch={branches.branch}", f"--target-branch={branches.target}"


def address_of(url: str) -> RepositoryAddress | None:
    """The host and path of a remote URL, without credentials. None for a local path."""
    parts = urlsplit(re.sub(r"^([^/:]+):(?!//)", r"ssh://\1/", url))
    # The port of SSH says nothing of where the API is.
    host = parts.netloc.rpartition("@")[2] if parts.scheme.startswith("http") else parts.hostname
    return RepositoryAddress(host, parts.path.strip("/").removesuffix(".git")) if host else None


def forge_of(remote: Remote) -> Forge | None:
    """The forge whose program is installed and serves the remote's host, if there is one."""
    root = remote.repository.root
    if not (address := next(filter(None, map(address_of, remote.urls)), None)):
        return None
    address = address._replace(host=_resolve_ssh_alias(Program("ssh", root), address.host))
    kinds = ("gh", "github", "GH_HOST", GitHub), ("glab", "gitlab", "GITLAB_HOST", GitLab)
    for program, word, setting, forge in kinds:
        named = word in address.host or address.host in os.environ.get(setting, "").split("/")
        if shutil.which(program) and (named or _is_logged_in(Program(program, root), address.host)):
            return forge(root, address)
    return None


def _resolve_ssh_alias(ssh: Program, host: str) -> str:
    """Someone with two accounts often has a `Host github-work` in their SSH settings."""
    with suppress(Unfinished, FileNotFoundError):
        if "." not in host and (found := re.search("(?m)^hostname (.+)", ssh("-G", "--", host))):
            return found[1]
    return host


def _is_logged_in(program: Program, host: str) -> bool:
    try:
        program("auth", "status", f"--hostname={host}")
    except Unfinished:
        return False
    return True


def _url(output: str) -> str:
    return output.rpartition("\n")[2].strip()
