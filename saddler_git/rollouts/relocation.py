"""Rewrite paths into the repository so that they point into a checkout. Used without a sandbox."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

_SITE = "lib/python*/site-packages"
_EDITABLE = (f"{_SITE}/*.pth", f"{_SITE}/*.egg-link", f"{_SITE}/*editable*.py")
_LAUNCHERS = ("bin/*", ".bin/*", "pyvenv.cfg")
_LARGEST_SCRIPT = 1 << 20


class Relocation:
    """Maps paths below each key of `moves` to the same paths below its value."""

    def __init__(self, moves: Mapping[Path, Path]) -> None:
        self._moves = {str(old): str(new) for old, new in moves.items()}
        olds = "|".join(map(re.escape, sorted(self._moves, key=len, reverse=True)))
        self._pattern = re.compile(rf"(?<![\w./-])(?:{olds})(?![\w.+@-])")

    def __call__(self, text: str) -> str:
        return self._pattern.sub(lambda found: self._moves[found[0]], text)

    def scripts(self, copy: Path) -> None:
        """Rewrite the paths in a copied environment's console scripts and editable installs."""
        for file in _files(copy, _LAUNCHERS + _EDITABLE):
            if file.resolve() == file and file.stat().st_size <= _LARGEST_SCRIPT:
                text = os.fsdecode(file.read_bytes())
                if "\0" not in text and (moved := self(text)) != text:
                    file.chmod(file.stat().st_mode | 0o200)
                    file.write_bytes(os.fsencode(moved))

    def symlinks(self, copy: Path, original: Path) -> None:
        """Point each symlink at its target in `original`, or at the copy of that target."""
        for link in _symlinks(str(copy)) if copy.is_dir() else ():
            there = original / link.relative_to(copy)
            target = self(os.path.normpath(there.parent / link.readlink()))
            if target != os.path.normpath(link.parent / link.readlink()):
                link.unlink()
                link.symlink_to(target)


def editable_roots(prefixes: Iterable[Path], root: Path) -> list[Path]:
    """The folders of the repository that these Python environments import from."""
    start = re.escape(str(root))
    listed = re.compile(rf"^{start}(?:/.*)?$", re.MULTILINE)
    mapped = re.compile(rf"""['"]({start}/[^'"\n]+)['"]""")
    found: list[Path] = []
    for file in (file for prefix in prefixes for file in _files(prefix, _EDITABLE)):
        text = file.read_text(errors="replace")
        found += map(Path, listed.findall(text))
        # Setuptools' finder lists packages and subpackages. Only the top ones give a root.
        packages = {Path(path) for path in mapped.findall(text)}
        found += sorted(path.parent for path in packages if packages.isdisjoint(path.parents))
    return list(dict.fromkeys(found))


def _files(prefix: Path, patterns: Iterable[str]) -> Iterator[Path]:
    return (file for pattern in patterns for file in prefix.glob(pattern) if file.is_file())


def _symlinks(folder: str) -> Iterator[Path]:
    for entry in list(os.scandir(folder)):
        if entry.is_symlink():
            yield Path(entry)
        elif entry.is_dir():
            yield from _symlinks(entry.path)
