"""Isolation with a sandbox: one checkout per tree, overlaid at the repository's own path.

Anything that points into the repository (an editable install, a console script, a workspace link)
then points at the candidate, and the user's own files cannot be reached at all.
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
from saddler_git.rollouts.canary import mark_unread, was_read
from saddler_git.rollouts.checkout import Checkout, CheckoutSpec, SetupFailed
from saddler_git.rollouts.checkout_builder import CheckoutBuilder
from saddler_git.rollouts.home import private_home
from saddler_git.rollouts.snapshot import FileList
from saddler_git.rollouts.writes import WritableFolder

MAX_IDLE = 4
"""How many checkouts are kept when not in use: seed, parent, child and the judge's."""

MAX_MOUNTS = 100
"""A folder with more fixtures than this is hidden whole, since each mount takes time."""


@dataclass
class _CachedCheckout:
    folder: Path
    building: threading.Lock = field(default_factory=threading.Lock)
    built: bool = False
    failure: SetupFailed | None = None
    users: int = 0
    watched: dict[str, Path] = field(default_factory=dict)
    unread: frozenset[str] = frozenset()
    """The watched files that `setup` did not read."""
    contents: list[FileList] = field(default_factory=list)

    def missing(self) -> list[str]:
        return [path for layer in self.contents for path in layer.missing()]

    @property
    def files(self) -> Path:
        return self.folder / "files"


class OverlayIsolation:
    def __init__(self, builder: CheckoutBuilder, private: Sequence[Path]) -> None:
        self._builder, self._scratch = builder, builder.children.scratch
        self._private = _outside(builder.root, private)
        self._cases = _outside(builder.root, builder.project.case_paths)
        self._lock = threading.Lock()
        self._cache: dict[CheckoutSpec, _CachedCheckout] = {}
        """Ordered from least to most recently used."""

    @contextmanager
    def checkout(
        self, spec: CheckoutSpec, *, watch: bool = False, lasting: bool = False
    ) -> Iterator[Checkout]:
        with self._use(spec) as cached, self._scratch.folder() as own:
            env = self._builder.env
            mounts: list[Mount] = [Bind(own, writable=True)]
            if self._home:
                mounts.append(Overlay(self._home))
            else:
                env = env | private_home(env, own)
            wanted = spec.files_to_watch(cached.watched, canary=watch)
            candidate, watched = self._candidate(spec, cached, wanted, own / "top")
            mounts.append(candidate)
            for number, (path, real) in enumerate(self._folders.items()):
                layers = real, cached.folder / str(number) / "layer"
                mounts.append(Overlay(path, tuple(filter(Path.exists, layers))))
            env = env | self._builder.private_env(own)
            writable = None
            if lasting and self._can_keep_writes:
                mounts, writable = _keeping_writes(mounts, own)
            checkout = self._checkout(spec, mounts)
            yield replace(
                checkout, env=env, watched=watched, missing=cached.missing, writable=writable
            )

    def _candidate(
        self, spec: CheckoutSpec, cached: _CachedCheckout, wanted: dict[str, Path], top: Path
    ) -> tuple[Mount, dict[str, Path]]:
        """Mount the tree. Watched files go in the top layer, the only one with access times."""
        root = self._builder.root
        if spec.corrupted:  # A corrupted checkout is used once, so the command may write to it.
            return Bind(root, cached.files, writable=True), cached.watched
        unread = cached.unread.intersection(wanted)
        if not (unread and self._can_keep_writes):
            read = {path: file for path, file in wanted.items() if path not in unread}
            return Overlay(root, (cached.files,)), read
        copies = {path: Overlay.kept(top) / path for path in unread}
        for path, copy in copies.items():
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(cached.watched[path], copy)
            mark_unread(copy)
        return Overlay(root, (cached.files,), keep=top), wanted | copies

    @contextmanager
    def _use(self, spec: CheckoutSpec) -> Iterator[_CachedCheckout]:
        found = self._cache.get(spec)
        # Commands may still run on a damaged checkout, so it is replaced and not mended.
        damaged = found if found and found.missing() else None
        with self._lock:
            cached = self._cache.pop(spec, None)
            if cached is None or cached is damaged:
                cached = _CachedCheckout(self._scratch.make())
            self._cache[spec] = cached
            cached.users += 1
        try:
            with cached.building:
                if cached.failure:  # Threads that waited for this build do not run `setup` again.
                    raise cached.failure
                if not cached.built:
                    self._build(spec, cached)
            yield cached
        finally:
            with self._lock:
                cached.users -= 1
                idle = [key for key, other in self._cache.items() if not other.users]
                useful = [key for key in idle if self._cache[key].built and not key.corrupted]
                evicted = [self._cache.pop(key) for key in idle if key not in useful[-MAX_IDLE:]]
            for other in evicted:
                discard(other.folder)

    def _build(self, spec: CheckoutSpec, cached: _CachedCheckout) -> None:
        builder = self._builder
        remove(cached.folder)
        cached.watched = builder.extract(spec, cached.files)
        for link in builder.links:
            if link.real.is_file() and link.fits_a_copy:
                link.copy(cached.files / link.name)
        if builder.run.setup:
            mounts: list[Mount] = [Bind(builder.root, cached.files, writable=True)]
            for number, (path, real) in enumerate(self._folders.items()):
                mounts.append(Overlay(path, (real,), keep=cached.folder / str(number)))
            try:
                builder.set_up(replace(self._checkout(spec, mounts), watched=cached.watched))
            except SetupFailed as failure:
                cached.failure = failure
                raise
        layers = cached.files, *cached.folder.glob("[0-9]*/layer")
        cached.contents = [] if spec.corrupted else [*map(FileList, layers)]
        cached.built = True
        cached.unread = frozenset(p for p, file in cached.watched.items() if not was_read(file))

    def _checkout(self, spec: CheckoutSpec, mounts: list[Mount]) -> Checkout:
        builder, root = self._builder, self._builder.root
        for link in builder.links:
            if link.real.is_file() and not link.fits_a_copy:
                mounts.append(Bind(root / link.name, link.real))
            for path in builder.hidden_in(link, spec):
                mounts += map(Hidden, {root / path, (root / path).resolve()})
        mounts += map(Hidden, self._private + ([] if spec.view == "judge" else self._cases))
        sandbox = Sandbox(tuple(mounts))
        return Checkout(builder.children, root, builder.prefix, builder.env, sandbox)

    @cached_property
    def _folders(self) -> dict[Path, Path]:
        """The user's folders to shield from writes: each one's mount point and real path."""
        root = self._builder.root
        linked = {
            path: link.real
            for link in self._builder.links
            if link.real.is_dir()
            for path in (root / link.name, link.real)
        }
        # `pip install` in `setup` would otherwise change an environment outside the repository.
        above = prefixes(self._builder.env)
        active = [path for path in above if is_venv(path) and not path.is_relative_to(root)]
        return linked | {path: path for path in active if self._builder.run.setup}

    @cached_property
    def _can_keep_writes(self) -> bool:
        """Whether an overlay can keep its writes here. It cannot on top of another overlay."""
        with self._scratch.folder() as lower, self._scratch.folder() as top:
            return not Sandbox((Overlay(lower, keep=top),)).problem()

    @cached_property
    def _home(self) -> Path | None:
        """The home folder, or None if it cannot be overlaid. An overlay omits nested mounts."""
        home = Path(self._builder.env.get("HOME") or "/").resolve()
        table = Path("/proc/self/mounts").read_text(errors="replace").splitlines()
        points = [Path(row.split()[1].replace(r"\040", " ")) for row in table]
        if any(home in point.parents for point in points) or Sandbox((Overlay(home),)).problem():
            return None
        return home


def _keeping_writes(
    mounts: list[Mount], own: Path
) -> tuple[list[Mount], tuple[WritableFolder, ...]]:
    """Give each overlay a folder for its writes, so that they can be seen from outside."""
    kept = [
        replace(mount, keep=mount.keep or own / str(number))
        if isinstance(mount, Overlay)
        else mount
        for number, mount in enumerate(mounts)
    ]
    tops = {m.keep: m for m in kept if isinstance(m, Overlay) and m.keep}
    layers = (
        WritableFolder(Overlay.kept(top), m.path, m.layers or (m.path,)) for top, m in tops.items()
    )
    return kept, (*layers, WritableFolder(own, own, skipped=tuple(top.name for top in tops)))


def _outside(root: Path, paths: Iterable[Path]) -> list[Path]:
    """The paths to hide outside the repository. The candidate's overlay hides those inside."""
    found = {path for path in map(Path.resolve, paths) if not path.is_relative_to(root)}
    found |= {folder for folder, n in Counter(p.parent for p in found).items() if n > MAX_MOUNTS}
    return outermost(found)
