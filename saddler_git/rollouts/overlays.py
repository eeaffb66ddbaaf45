"""Isolation with a sandbox: one checkout per tree, overlaid at the repository's own path.

Whatever points into the repository (an editable install, a console script, a workspace link)
thereby points at the candidate, and the user's files cannot be reached at all.
"""

import shutil
import threading
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from saddler_git.process.environment import is_venv, prefixes
from saddler_git.process.sandbox import Bind, Hidden, Mount, Overlay, Sandbox, outermost
from saddler_git.process.scratch import discard, remove
from saddler_git.rollouts.blueprint import Blueprint
from saddler_git.rollouts.canary import mark_unread, was_read
from saddler_git.rollouts.home import shadow_home
from saddler_git.rollouts.stage import SetupFailed, Source, Stage

IDLE = 4
"""How many checkouts are kept when not in use: seed, parent, child and the judge's."""

CROWDED = 100
"""A folder with more fixtures than this is hidden whole, since each mount takes time."""


@dataclass
class _Checkout:
    folder: Path
    building: threading.Lock = field(default_factory=threading.Lock)
    built: bool = False
    failure: SetupFailed | None = None
    users: int = 0
    watched: dict[str, Path] = field(default_factory=dict)
    unread: tuple[str, ...] = ()
    """The watched files that `setup` did not read."""

    @property
    def files(self) -> Path:
        return self.folder / "files"


class Overlays:
    def __init__(self, blueprint: Blueprint, private: Sequence[Path]) -> None:
        self._blueprint, self._scratch = blueprint, blueprint.children.scratch
        self._private = _outside(blueprint.root, private)
        self._cases = _outside(blueprint.root, blueprint.project.case_paths)
        self._lock = threading.Lock()
        self._checkouts: dict[Source, _Checkout] = {}
        """The one used last is last."""

    @contextmanager
    def stage(self, source: Source, *, watch: bool = False) -> Iterator[Stage]:
        with self._use(source) as checkout, self._scratch.folder() as own:
            env = self._blueprint.env
            mounts: list[Mount] = [Bind(own, writable=True)]
            if self._home:
                mounts.append(Overlay(self._home))
            else:
                env = env | shadow_home(env, own)
            candidate, watched = self._candidate(source, checkout, own / "top" if watch else None)
            mounts.append(candidate)
            for number, (path, real) in enumerate(self._folders.items()):
                layers = real, checkout.folder / str(number) / "layer"
                mounts.append(Overlay(path, tuple(filter(Path.exists, layers))))
            env = env | self._blueprint.private_env(own)
            yield replace(self._stage(source, mounts), env=env, watched=watched)

    def _candidate(
        self, source: Source, checkout: _Checkout, top: Path | None
    ) -> tuple[Mount, dict[str, Path]]:
        """An overlay keeps access times only in its top layer, so watched files go there."""
        root = self._blueprint.root
        if source.broken:  # This checkout is used once.
            return Bind(root, checkout.files, writable=True), checkout.watched
        if not (top and checkout.unread and self._can_keep_writes):
            read = {p: file for p, file in checkout.watched.items() if top and was_read(file)}
            return Overlay(root, (checkout.files,)), read
        copies = {path: Overlay.kept(top) / path for path in checkout.unread}
        for path, copy in copies.items():
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(checkout.watched[path], copy)
            mark_unread(copy)
        return Overlay(root, (checkout.files,), keep=top), checkout.watched | copies

    @contextmanager
    def _use(self, source: Source) -> Iterator[_Checkout]:
        with self._lock:
            checkout = self._checkouts.pop(source, None) or _Checkout(self._scratch.make())
            self._checkouts[source] = checkout
            checkout.users += 1
        try:
            with checkout.building:
                if checkout.failure:  # Those who waited need not see it fail again.
                    raise checkout.failure
                if not checkout.built:
                    self._build(source, checkout)
            yield checkout
        finally:
            with self._lock:
                checkout.users -= 1
                idle = [key for key, other in self._checkouts.items() if not other.users]
                useful = [key for key in idle if self._checkouts[key].built and not key.broken]
                evicted = [self._checkouts.pop(key) for key in idle if key not in useful[-IDLE:]]
            for other in evicted:
                discard(other.folder)

    def _build(self, source: Source, checkout: _Checkout) -> None:
        blueprint = self._blueprint
        remove(checkout.folder)
        checkout.watched = blueprint.extract(source, checkout.files)
        for link in blueprint.links:
            if link.real.is_file() and link.fits_a_copy:
                link.copy(checkout.files / link.name)
        if blueprint.run.setup:
            mounts: list[Mount] = [Bind(blueprint.root, checkout.files, writable=True)]
            for number, (path, real) in enumerate(self._folders.items()):
                mounts.append(Overlay(path, (real,), keep=checkout.folder / str(number)))
            try:
                blueprint.set_up(replace(self._stage(source, mounts), watched=checkout.watched))
            except SetupFailed as failure:
                checkout.failure = failure
                raise
        checkout.built = True
        checkout.unread = tuple(p for p, file in checkout.watched.items() if not was_read(file))

    def _stage(self, source: Source, mounts: list[Mount]) -> Stage:
        blueprint, root = self._blueprint, self._blueprint.root
        for link in blueprint.links:
            if link.real.is_file() and not link.fits_a_copy:
                mounts.append(Bind(root / link.name, link.real))
            for path in blueprint.withheld_in(link, source):
                mounts += map(Hidden, {root / path, (root / path).resolve()})
        mounts += map(Hidden, self._private + ([] if source.view == "judge" else self._cases))
        sandbox = Sandbox(tuple(mounts))
        return Stage(blueprint.children, root, blueprint.prefix, blueprint.env, sandbox)

    @cached_property
    def _folders(self) -> dict[Path, Path]:
        """Where each folder of the user's that needs guarding appears, and where it really is."""
        root = self._blueprint.root
        linked = {
            path: link.real
            for link in self._blueprint.links
            if link.real.is_dir()
            for path in (root / link.name, link.real)
        }
        # `pip install` in `setup` would otherwise change an environment outside the repository.
        above = prefixes(self._blueprint.env)
        active = [path for path in above if is_venv(path) and not path.is_relative_to(root)]
        return linked | {path: path for path in active if self._blueprint.run.setup}

    @cached_property
    def _can_keep_writes(self) -> bool:
        """Not on every file system: not on another overlay, for one."""
        with self._scratch.folder() as lower, self._scratch.folder() as top:
            return not Sandbox((Overlay(lower, keep=top),)).problem()

    @cached_property
    def _home(self) -> Path | None:
        """The home folder, if an overlay would show all of it: one does not cross mount points."""
        home = Path(self._blueprint.env.get("HOME") or "/").resolve()
        table = Path("/proc/self/mounts").read_text(errors="replace").splitlines()
        points = [Path(row.split()[1].replace(r"\040", " ")) for row in table]
        if any(home in point.parents for point in points) or Sandbox((Overlay(home),)).problem():
            return None
        return home


def _outside(root: Path, paths: Iterable[Path]) -> list[Path]:
    """The outermost of those that the candidate's overlay does not hide already."""
    found = {path for path in map(Path.resolve, paths) if not path.is_relative_to(root)}
    found |= {folder for folder, n in Counter(p.parent for p in found).items() if n > CROWDED}
    return outermost(found)
