"""Which files of the repository a patch may change, and which it may not see."""

import posixpath
import re
from collections.abc import Iterable, Set
from functools import cached_property
from typing import get_args

from saddler_git.config.settings import Settings
from saddler_git.config.text import Place
from saddler_git.model.patches import Component

SKILL_FOLDERS = (".agents/skills/git-saddler", ".claude/skills/git-saddler")
"""Where `init --skill` writes. Codex reads the first, Claude Code the second, and Cursor both."""


def is_own_skill(path: str) -> bool:
    """The skill instructs the optimizer, so it is never part of the agent that is optimized."""
    return posixpath.dirname(path) in SKILL_FOLDERS


def from_root(prefix: str, path: str) -> str:
    """Make a path written in the folder `prefix` relative to the root. The root itself is `.`."""
    return posixpath.normpath(posixpath.join(prefix, path))


def is_outside(path: str) -> bool:
    return path == ".." or path.startswith(("../", "/"))


class Scope:
    """Classifies paths, given relative to the repository's root. They need not exist."""

    def __init__(self, settings: Settings, config: str, case_paths: Iterable[str] = ()) -> None:
        self._settings, self._config = settings, config
        self._prefix = posixpath.dirname(config)
        # macOS opens `cases.csv` under the name `Cases.csv`, and it must be hidden all the same.
        self._case_paths = frozenset(path.casefold() for path in case_paths)
        self.links = tuple(dict.fromkeys(from_root(self._prefix, p) for p in settings.run.link))
        self._links = frozenset(self.links)

    def components(self, path: str) -> set[Component]:
        found = {part for part, globs in self._harness.items() if globs.match(path)}
        if not found or self.is_protected(path) or self.is_linked(path) or is_own_skill(path):
            return set()
        return found

    def component(self, path: str) -> Component | None:
        """The first of `prompt`, `tool` and `middleware` that holds it."""
        found = self.components(path)
        return next((part for part in self._harness if part in found), None)

    def is_protected(self, path: str) -> bool:
        return path == self._config or self.is_case_file(path) or bool(self._protected.match(path))

    def decides_scores(self, path: str) -> bool:
        """Whether the path is protected, or is a non-harness file named by the scoring command."""
        return self.is_protected(path) or (path in self._scoring and not self.component(path))

    def is_case_file(self, path: str) -> bool:
        return _is_within(path.casefold(), self._case_paths)

    def is_linked(self, path: str) -> bool:
        return _is_within(path, self._links)

    @cached_property
    def _scoring(self) -> set[str]:
        run, words = self._settings.run, list[str]()
        for command in (run.scoring_command, *(j.command for j in run.custom_judges.values())):
            words += re.findall(r"[\w./-]+", command) if isinstance(command, str) else command or ()
        if run.function and run.judge in (None, "exit-code"):
            module = run.function.partition(":")[0].replace(".", "/")
            words += (f"{top}{module}{end}.py" for top in ("", "src/") for end in ("", "/__init__"))
        return {from_root(self._prefix, word) for word in words}

    @cached_property
    def _harness(self) -> dict[Component, re.Pattern[str]]:
        harness = self._settings.harness
        return {part: self._compile(getattr(harness, part)) for part in get_args(Component)}

    @cached_property
    def _protected(self) -> re.Pattern[str]:
        # `keys/*` must hide `keys/old/a.txt` too, whereas `tools/*` should not widen the harness.
        globs = self._settings.protected
        return self._compile([*globs, *(f"{glob}/**" for glob in globs)])

    def _compile(self, globs: Iterable[str]) -> re.Pattern[str]:
        from wcmatch import glob
        from wcmatch._wcparse import PatternLimitException

        patterns = []
        for written in globs:
            pattern = from_root(glob.escape(self._prefix), written)
            literal = glob.escape(from_root(self._prefix, written))  # Such as `app/[id]/route.ts`.
            patterns += [pattern, literal, from_root(literal, "**")]
            if not set("*?") & set(posixpath.basename(pattern)):
                patterns.append(from_root(pattern, "**"))
        flags = glob.GLOBSTAR | glob.DOTGLOB | glob.BRACE | glob.FORCEUNIX
        try:
            regexes, _ = glob.translate(patterns, flags=flags, limit=10_000)
            return re.compile("|".join(regexes) or "(?!)")
        except (PatternLimitException, re.error, RecursionError) as error:
            cause = f"the globs under `harness` or `protected` cannot be used: {error}"
            raise Place(self._config).error(cause, "Write fewer or simpler ones.") from None


def _is_within(path: str, places: Set[str]) -> bool:
    while path and path not in places:
        path = path.rpartition("/")[0]
    return bool(path) or "." in places
