"""Isolation without a sandbox: each running command has its own checkout, reused if clean."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from saddler_git.model.errors import Unfinished
from saddler_git.process.environment import prefixes
from saddler_git.process.scratch import discard, remove
from saddler_git.rollouts.checkout import Checkout, CheckoutSpec
from saddler_git.rollouts.checkout_builder import CheckoutBuilder
from saddler_git.rollouts.home import private_home
from saddler_git.rollouts.links import Link
from saddler_git.rollouts.relocation import Relocation, editable_roots
from saddler_git.rollouts.snapshot import ChangeDetector, FileList, Snapshot
from saddler_git.rollouts.writes import WritableFolder


class CopyIsolation:
    def __init__(self, builder: CheckoutBuilder) -> None:
        self._builder, self._scratch = builder, builder.children.scratch
        self._lock = threading.Lock()
        self._idle: list[_CheckoutFolder] = []
        """Ordered from least to most recently used."""
        self._busy = self._most_busy = 0

    @contextmanager
    def checkout(
        self, spec: CheckoutSpec, *, watch: bool = False, lasting: bool = False
    ) -> Iterator[Checkout]:
        with self._use(spec, jobs=0 if lasting else 1) as folder, self._scratch.folder() as own:
            checkout = folder.prepare(spec)
            private = private_home(self._builder.env, own) | self._builder.private_env(own)
            watched = spec.files_to_watch(checkout.watched, canary=watch)
            yield replace(
                checkout,
                env={**checkout.env, **private},
                watched=watched,
                writable=self._writable(checkout.root, own) if lasting else None,
                check_links=self._check_shared_links,
            )
        if not lasting:
            self._check_shared_links()

    def _writable(self, root: Path, own: Path) -> tuple[WritableFolder, ...]:
        """Installed packages are left out, since there are too many to list in each rollout."""
        links = self._builder.links
        packages = [link.name for link in links if link.is_venv or link.real.name == "node_modules"]
        packages += (str(path.relative_to(root)) for path in self._builder.venvs(root))
        return WritableFolder(root, root, skipped=tuple(packages)), WritableFolder(own, own)

    @contextmanager
    def _use(self, spec: CheckoutSpec, jobs: int) -> Iterator["_CheckoutFolder"]:
        with self._lock:
            folder = self._take(spec)
            self._busy += jobs
            self._most_busy = max(self._most_busy, self._busy)
        try:
            yield folder
        finally:
            with self._lock:
                self._busy -= jobs
                self._idle.append(folder)

    def _take(self, spec: CheckoutSpec) -> "_CheckoutFolder":
        """Keep up to two checkouts per job, so that a parent and its child can both stay built."""
        full = len(self._idle) + self._busy >= 2 * self._most_busy
        matching = [idle for idle in self._idle if idle.spec == spec]
        empty = [idle for idle in self._idle if idle.spec is None]
        for folder in matching or empty or (self._idle if full else ()):
            self._idle.remove(folder)
            return folder
        return _CheckoutFolder(self._builder, self._scratch.make(), self._imports)

    @cached_property
    def _imports(self) -> list[Path]:
        """Folders to put on PYTHONPATH, to override editable installs in uncopied environments."""
        builder = self._builder
        outside = [p for p in prefixes(builder.env) if not p.is_relative_to(builder.root)]
        return editable_roots([*outside, *(link.real for link in self._shared)], builder.root)

    @cached_property
    def _shared(self) -> dict[Link, Snapshot]:
        return {link: Snapshot(link.real) for link in self._builder.links if not link.fits_a_copy}

    def _check_shared_links(self) -> None:
        for link, snapshot in self._shared.items():
            added, changed = snapshot.changes()
            if added or changed:
                raise Unfinished(
                    f"{link.real / (changed or added)[0]} changed while a command ran. "
                    f"The linked {link.name} is too large to copy, so all rollouts share it.",
                    "Check that file. Then keep the agent from writing there, or use a sandbox.",
                )


class _CheckoutFolder:
    """A checkout's folder. It never moves, since `setup` and relocation record its path."""

    def __init__(self, builder: CheckoutBuilder, parent: Path, imports: list[Path]) -> None:
        self._builder, self._root = builder, parent / builder.root.name
        moves = {link.real: self._root / link.name for link in builder.links}
        self._relocate = Relocation({builder.root: self._root} | moves)
        env = dict(builder.env)
        if imports:
            paths = [*map(str, imports), env.get("PYTHONPATH", "")]
            env["PYTHONPATH"] = os.pathsep.join(filter(None, paths))
        env = {key: self._relocate(value) for key, value in env.items()}
        self._checkout = Checkout(
            builder.children, self._root, builder.prefix, env, None, self._relocate
        )
        self._copies: dict[Link, Snapshot] = {}
        self._ready: tuple[ChangeDetector, Snapshot] | None = None
        self.spec: CheckoutSpec | None = None

    def prepare(self, spec: CheckoutSpec) -> Checkout:
        """The folder is checked before each use, since it can be damaged while it is idle too."""
        if self.spec != spec or not self._restore(spec):
            self.spec = self._ready = None
            self._fill(spec)
            self._builder.set_up(self._checkout)
            self._checkout = replace(self._checkout, missing=FileList(self._root).missing)
            detector = ChangeDetector(self._root, Path(f"{self._root}.stamp.set"))
            self.spec, self._ready = spec, (detector, Snapshot(self._root))
        return self._checkout

    def _restore(self, spec: CheckoutSpec) -> bool:
        """Remove what earlier commands added. False if the checkout must be built again."""
        if spec.corrupted or not self._ready:
            return False
        detector, snapshot = self._ready
        return not detector.changed() or snapshot.restore()

    def _fill(self, spec: CheckoutSpec) -> None:
        """Rebuild the checkout. Linked paths are slow to copy, so unchanged copies are reused."""
        copies, self._copies = self._copies, {}
        kept = {link: copy for link, copy in copies.items() if not link.secrets and copy.restore()}
        aside = self._builder.children.scratch.make() / "old"
        if os.path.lexists(self._root):
            self._root.rename(aside)
        self._checkout = replace(self._checkout, watched=self._builder.extract(spec, self._root))
        self._relocate.symlinks(self._root, self._builder.root)
        for link in self._builder.links:
            place = self._root / link.name
            place.parent.mkdir(parents=True, exist_ok=True)
            if link in kept:
                (aside / link.name).rename(place)
                self._copies[link] = kept[link]
            elif link.fits_a_copy:
                self._copy(link, spec)
                self._copies[link] = Snapshot(place)
            else:
                place.symlink_to(link.real)
        discard(aside.parent)

    def _copy(self, link: Link, spec: CheckoutSpec) -> None:
        place = self._root / link.name
        link.copy(place)
        for path in self._builder.hidden_in(link, spec):
            remove(self._root / path)
        self._relocate.scripts(place)
        self._relocate.symlinks(place, link.real)
