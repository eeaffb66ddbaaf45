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
from saddler_git.rollouts.blueprint import Blueprint
from saddler_git.rollouts.home import shadow_home
from saddler_git.rollouts.links import Link
from saddler_git.rollouts.relocation import Relocation, editable_roots
from saddler_git.rollouts.snapshot import Snapshot, Tripwire
from saddler_git.rollouts.stage import Source, Stage


class Copies:
    def __init__(self, blueprint: Blueprint) -> None:
        self._blueprint, self._scratch = blueprint, blueprint.children.scratch
        self._lock = threading.Lock()
        self._idle: list[_Checkout] = []
        """The one used last is last."""
        self._busy = self._most_busy = 0

    @contextmanager
    def stage(self, source: Source, *, watch: bool = False) -> Iterator[Stage]:
        with self._use(source) as checkout, self._scratch.folder() as own:
            stage = checkout.holding(source)
            private = shadow_home(self._blueprint.env, own) | self._blueprint.private_env(own)
            yield replace(
                stage, env={**stage.env, **private}, watched=stage.watched if watch else {}
            )
        self._check_shared_links()

    @contextmanager
    def _use(self, source: Source) -> Iterator["_Checkout"]:
        with self._lock:
            checkout = self._take(source)
            self._busy += 1
            self._most_busy = max(self._most_busy, self._busy)
        try:
            yield checkout
        finally:
            checkout.clean()
            with self._lock:
                self._busy -= 1
                self._idle.append(checkout)

    def _take(self, source: Source) -> "_Checkout":
        """There are at most two checkouts for each job, so that a pair need not take turns."""
        full = len(self._idle) + self._busy >= 2 * self._most_busy
        fitting = [idle for idle in self._idle if idle.source == source]
        spent = [idle for idle in self._idle if idle.source is None]
        for checkout in fitting or spent or (self._idle if full else ()):
            self._idle.remove(checkout)
            return checkout
        return _Checkout(self._blueprint, self._scratch.make(), self._imports)

    @cached_property
    def _imports(self) -> list[Path]:
        """Editable installs in environments that are not copied, which PYTHONPATH must outrank."""
        blueprint = self._blueprint
        outside = [p for p in prefixes(blueprint.env) if not p.is_relative_to(blueprint.root)]
        return editable_roots([*outside, *(link.real for link in self._shared)], blueprint.root)

    @cached_property
    def _shared(self) -> dict[Link, Snapshot]:
        return {link: Snapshot(link.real) for link in self._blueprint.links if not link.fits_a_copy}

    def _check_shared_links(self) -> None:
        for link, snapshot in self._shared.items():
            added, changed = snapshot.changes()
            if added or changed:
                raise Unfinished(
                    f"{link.real / (changed or added)[0]} changed while a command ran. "
                    f"The linked {link.name} is too large to copy, so all rollouts share it.",
                    "Check that file. Then keep the agent from writing there, or use a sandbox.",
                )


class _Checkout:
    """Keeps its path for life, since what `setup` and relocation write depends on it."""

    def __init__(self, blueprint: Blueprint, folder: Path, imports: list[Path]) -> None:
        self._blueprint, self._root = blueprint, folder / blueprint.root.name
        moves = {link.real: self._root / link.name for link in blueprint.links}
        self._relocate = Relocation({blueprint.root: self._root} | moves)
        env = dict(blueprint.env)
        if imports:
            paths = [*map(str, imports), env.get("PYTHONPATH", "")]
            env["PYTHONPATH"] = os.pathsep.join(filter(None, paths))
        env = {key: self._relocate(value) for key, value in env.items()}
        self._stage = Stage(
            blueprint.children, self._root, blueprint.prefix, env, None, self._relocate
        )
        self._copies: dict[Link, Snapshot] = {}
        self._ready: tuple[Tripwire, Snapshot] | None = None
        self.source: Source | None = None

    def holding(self, source: Source) -> Stage:
        if self.source != source:
            self.source = self._ready = None
            self._fill(source)
            self._blueprint.set_up(self._stage)
            wire = Tripwire(self._root, self._root.parent / f"{self._root.name}.stamp.set")
            self.source, self._ready = source, (wire, Snapshot(self._root))
        return self._stage

    def clean(self) -> None:
        if self.source and self._ready:
            wire, snapshot = self._ready
            if self.source.broken or (wire.tripped() and not snapshot.restore()):
                self.source = self._ready = None

    def _fill(self, source: Source) -> None:
        """Copies of links are dear, so those that are still as made are carried over."""
        copies, self._copies = self._copies, {}
        kept = {link: copy for link, copy in copies.items() if not link.secrets and copy.restore()}
        aside = self._blueprint.children.scratch.make() / "old"
        if os.path.lexists(self._root):
            self._root.rename(aside)
        self._stage = replace(self._stage, watched=self._blueprint.extract(source, self._root))
        self._relocate.symlinks(self._root, self._blueprint.root)
        for link in self._blueprint.links:
            place = self._root / link.name
            place.parent.mkdir(parents=True, exist_ok=True)
            if link in kept:
                (aside / link.name).rename(place)
                self._copies[link] = kept[link]
            elif link.fits_a_copy:
                self._copy(link, source)
                self._copies[link] = Snapshot(place)
            else:
                place.symlink_to(link.real)
        discard(aside.parent)

    def _copy(self, link: Link, source: Source) -> None:
        place = self._root / link.name
        link.copy(place)
        for path in self._blueprint.withheld_in(link, source):
            remove(self._root / path)
        self._relocate.scripts(place)
        self._relocate.symlinks(place, link.real)
