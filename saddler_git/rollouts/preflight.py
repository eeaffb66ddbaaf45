"""What can be found wrong with a set-up before anything is run."""

import os
import re
from pathlib import Path
from urllib.parse import unquote

import msgspec

from saddler_git.config.settings import Command, CustomJudge
from saddler_git.model.errors import UsageError
from saddler_git.process import commands
from saddler_git.process.environment import prefixes
from saddler_git.rollouts.blueprint import Blueprint
from saddler_git.rollouts.stage import Source

_PIP = re.compile(r"(?:^|[;&|\n])\s*(?:uv |python[\d.]* -m )?pip3? install\b")
_PIP_ELSEWHERE = re.compile(r"activate|--target|--prefix|--python|\s-[tp]\s")


class _Install(msgspec.Struct):
    """`direct_url.json`, which an installer leaves beside a package that came from a folder."""

    url: str = ""
    dir_info: dict[str, object] = {}


class Preflight:
    def __init__(self, blueprint: Blueprint, seed: str) -> None:
        self._blueprint, self._seed = blueprint, seed
        self._root, self._run = blueprint.root, blueprint.run
        self._tracked = set(blueprint.trees.paths(seed))

    def check(self, *, sandboxed: bool) -> None:
        run, seed = self._run, self._seed
        if run.setup:  # Which may provide the other programs.
            self._command("run.setup", run.setup, Source(seed, "agent"))
        else:
            self._command("run.command", run.command, Source(seed, "agent"))
            if isinstance(run.judge, CustomJudge):
                self._command("run.judge.command", run.judge.command, Source(seed, "judge"))
            for command in self._blueprint.project.settings.verify:
                self._command("verify", command, Source(seed, "verify"))
            self._installed_copies()
        if run.setup and not sandboxed:
            self._harmless_setup(run.setup if isinstance(run.setup, str) else " ".join(run.setup))

    def _command(self, key: str, command: Command | None, source: Source) -> None:
        if not (command and (name := commands.program(command))):
            return
        cwd, env = self._root / self._blueprint.prefix, self._blueprint.env
        if commands.cannot_start(command, cwd, env):
            raise UsageError(
                f"`{key}` starts with `{name}`, which is not found or not executable.",
                "Install it, activate its environment, or correct saddler.yaml.",
            )
        scripts = map(
            cwd.joinpath, filter(commands.PLAIN_WORD.fullmatch, commands.words(command)[1:2])
        )
        for file in filter(
            None, [commands.locate(name, cwd, env), *filter(os.path.isfile, scripts)]
        ):
            self._reachable(key, Path(os.path.normpath(file)), source)

    def _reachable(self, key: str, file: Path, source: Source) -> None:
        if not file.is_relative_to(self._root):
            return
        path = file.relative_to(self._root)
        if self._blueprint.project.scope.is_linked(str(path)):
            return
        if self._tracked.isdisjoint(map(str, (path, *path.parents))):
            raise UsageError(
                f"`{key}` needs {path}, which is not committed, so no checkout will hold it.",
                "Commit it, or add it (or the environment that it is in) to `run.link`.",
            )
        if key == "run.command" and file.suffix and self._blueprint.withholds(source, str(path)):
            raise UsageError(
                f"`{key}` needs {path}, which is protected and so hidden from the agent.",
                "Take it out of `protected`: only files in `harness` can be patched in any case.",
            )

    def _installed_copies(self) -> None:
        """A package that was installed from this repository, but not editable, never changes."""
        blueprint = self._blueprint
        harness = [self._root / path for path in blueprint.harness(self._seed)]
        venvs = [link.real for link in blueprint.links if link.is_venv]
        for prefix in venvs or prefixes(blueprint.env):
            for note in prefix.glob("lib/python*/site-packages/*.dist-info/direct_url.json"):
                if copied := _copied(note, harness):
                    raise UsageError(
                        f"{prefix} holds an installed copy of {copied.relative_to(self._root)}, "
                        "which would run in place of the candidate's.",
                        "Install the package editable (`pip install -e`), or in `run.setup`.",
                    )

    def _harmless_setup(self, setup: str) -> None:
        for link in self._blueprint.links:
            if not link.fits_a_copy and (link.is_venv or link.real.name == "node_modules"):
                raise UsageError(
                    f"`run.setup` could change your own {link.name}, which is too large to copy.",
                    "Drop either that link or `run.setup`, or use a sandbox.",
                )
        python = commands.locate(
            "python3", self._root / self._blueprint.prefix, self._blueprint.env
        )
        private = python and python.is_relative_to(self._root)
        if _PIP.search(setup) and not _PIP_ELSEWHERE.search(setup) and not private:
            raise UsageError(
                "`run.setup` would install packages into your own Python environment.",
                "Install into the checkout: `python3 -m venv .venv && .venv/bin/pip install ...`.",
            )


def _copied(note: Path, harness: list[Path]) -> Path | None:
    """A harness file that the install which `note` describes has copied."""
    try:
        install = msgspec.json.decode(note.read_bytes(), type=_Install)
        rows = note.with_name("RECORD").read_text(errors="replace").splitlines()
    except (OSError, ValueError):
        return None
    if install.dir_info.get("editable") or not install.url.startswith("file://"):
        return None
    origin = Path(unquote(install.url.removeprefix("file://")))
    installed = [row.partition(",")[0] for row in rows]
    sources = {origin / folder / name for name in installed for folder in ("", "src")}
    return min(sources.intersection(harness), default=None)
