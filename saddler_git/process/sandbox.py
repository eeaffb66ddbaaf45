"""What a command sees of the file system, as arguments for bubblewrap. The network stays open."""

import logging
import shutil
import subprocess
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Literal

from saddler_git.model.errors import Unfinished, UsageError
from saddler_git.process.scratch import scratch_root

_INSTALL = (
    "The sandbox needs Linux and bubblewrap 0.11 or later. Debian 12 and Ubuntu 24.04 ship older "
    "ones: get it with `conda install -c conda-forge bubblewrap`, or from "
    "https://github.com/containers/bubblewrap/releases."
)


class SandboxFailed(Unfinished):
    """bubblewrap could not start the command, which is no fault of the command."""


@dataclass(frozen=True)
class Hidden:
    """A folder that appears empty, or a file that cannot be read."""

    path: Path

    def arguments(self) -> list[str | Path]:
        if self.path.is_dir():
            return ["--tmpfs", self.path]
        return ["--ro-bind", "/dev/null", self.path] if self.path.exists() else []


@dataclass(frozen=True)
class Bind:
    """Mounts `source` (by default `path` itself) at `path`."""

    path: Path
    source: Path | None = None
    writable: bool = False

    def arguments(self) -> list[str | Path]:
        return ["--bind" if self.writable else "--ro-bind", self.source or self.path, self.path]


@dataclass(frozen=True)
class Overlay:
    """Mounts `layers`, lowest first (by default `path` itself), so that writes never reach them.

    Writes are dropped at the end, unless `keep` names a folder to hold them: see `kept`.
    """

    path: Path
    layers: tuple[Path, ...] = ()
    keep: Path | None = None

    @staticmethod
    def kept(keep: Path) -> Path:
        """Prepare `keep`, and return the layer in it that holds the writes."""
        for name in ("layer", "work"):
            (keep / name).mkdir(parents=True, exist_ok=True)
        return keep / "layer"

    def arguments(self) -> list[str | Path]:
        layers = self.layers or (self.path,)
        sources: list[str | Path] = [word for layer in layers for word in ("--overlay-src", layer)]
        if self.keep is None:
            return [*sources, "--tmp-overlay", self.path]
        return [*sources, "--overlay", self.kept(self.keep), self.keep / "work", self.path]


Mount = Hidden | Bind | Overlay


@dataclass(frozen=True)
class Sandbox:
    """The machine's files with `mounts` on top. Scratch folders are hidden unless mounted.

    Paths are absolute and resolved. A deeper mount wins, and at the same path the later one does.
    """

    mounts: tuple[Mount, ...] = ()

    def arguments(self, cwd: Path) -> list[str]:
        """The command line, to be followed by `--` and the command."""
        words: list[str | Path] = [shutil.which("bwrap") or "bwrap", "--die-with-parent"]
        # Without these, /proc/PID/root or umount would lead to what is hidden.
        words += ["--unshare-pid", "--cap-drop", "ALL"]
        words += ["--dev-bind", "/", "/", "--proc", "/proc"]
        mounts = (Hidden(scratch_root()), *self.mounts)
        for mount in sorted(mounts, key=lambda mount: len(mount.path.parts)):
            words += mount.arguments()
        return [*map(str, words), "--chdir", str(cwd)]

    def problem(self) -> str | None:
        """Why this sandbox cannot start on this machine, or None if it can."""
        if not shutil.which("bwrap"):
            return "bubblewrap is not installed"
        command = [*self.arguments(Path("/")), "--", "/bin/sh", "-c", ":"]
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True)
        if b"--overlay-src" in done.stderr:
            return "this bubblewrap is too old for overlays"
        return done.stderr.decode(errors="replace").strip() if done.returncode else None


def outermost(paths: Iterable[Path]) -> list[Path]:
    """The paths that are not inside another one, and so need a mount of their own."""
    found = set(paths)
    return sorted(path for path in found if found.isdisjoint(path.parents))


def use_sandbox(setting: Literal["auto", "strict", "none"]) -> bool:
    """Whether to confine commands, by the `sandbox` setting and what this system has."""
    if setting == "none":
        return False
    problem = Sandbox((Overlay(scratch_root()),)).problem()
    if problem and setting == "strict":
        raise UsageError(
            f"`sandbox: strict` needs a sandbox, but {problem}.",
            f"{_INSTALL} Or set `sandbox: auto`.",
        )
    if problem:
        _warn_once(problem)
    return problem is None


@cache
def _warn_once(problem: str) -> None:
    logging.getLogger("saddler_git").warning(
        "No sandbox (%s): a command that looks for your repository and its answer keys can find "
        "them. `sandbox: none` accepts this. %s",
        problem,
        _INSTALL,
    )
