"""A private home folder for one command, for when no overlay mount is available."""

from collections.abc import Mapping
from pathlib import Path

SHARED_BY_PROGRAMS = {
    ".cache",
    ".config",
    ".local",
    ".local/share",
    ".local/state",
    "Library",
    "Library/Caches",
}
"""Folders in which programs create their own subfolders. They are recreated, not linked."""


def private_home(env: Mapping[str, str], folder: Path) -> dict[str, str]:
    """Make a home in `folder` with symlinks to the real one's entries, and return its variables.

    The agent still finds credentials and toolchains, but the new files it creates are private.
    Top-level entries with "cache" in their name are not linked.
    """
    home = folder / "home"
    home.mkdir()
    real = env.get("HOME", "").rstrip("/")
    if not real:
        return {"HOME": str(home)}
    _link_entries(Path(real), home, "")
    return {"HOME": str(home)} | {
        key: f"{home}{value.removeprefix(real)}"
        for key, value in env.items()
        if key.startswith("XDG_") and key.endswith("_HOME") and value.startswith(f"{real}/")
    }


def _link_entries(real: Path, home: Path, below: str) -> None:
    try:
        names = [below + entry.name for entry in (real / below).iterdir()]
    except OSError:
        return
    for name in names:
        if name in SHARED_BY_PROGRAMS:
            (home / name).mkdir()
            _link_entries(real, home, f"{name}/")
        elif below or "cache" not in name.lower():
            (home / name).symlink_to(real / name)
