"""Providers and adapters, found through entry points. The built-in ones are found the same way."""

from difflib import get_close_matches
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path
from typing import Any, Literal, Protocol, TypeVar

from saddler_git.model.errors import UsageError

T = TypeVar("T")

API_VERSION = 1
DISTRIBUTION = "saddler-git"


class Project(Protocol):
    """What a plug-in is built from: the public part of `config.project.Project`."""

    def options(self, section: Literal["optimizer", "run"], kind: type[T]) -> T:
        """Read a provider's or an adapter's own keys as the struct `kind`, checked strictly."""

    def locate(self, path: str) -> Path:
        """Where to read a path that the settings name."""


def load_plugin(group: Literal["providers", "adapters"], name: str) -> Any:
    """Import only the named plug-in, so that a broken one affects only those who use it."""
    offered = entry_points(group=f"saddler_git.{group}")
    found = list(offered.select(name=name))
    what = f"{group.removesuffix('s')} `{name}`"
    if not found:
        known = sorted(offered.names)
        guess = "".join(f"Did you mean `{near}`? " for near in get_close_matches(name, known, 1))
        raise UsageError(f"There is no {what}.", f"{guess}Installed: {', '.join(known)}.")
    if len(found) > 1:
        packages = " and ".join(sorted(map(_package, found)))
        raise UsageError(f"The {what} is offered by both {packages}.", "Uninstall one of them.")
    [point] = found
    try:
        plugin = point.load()
    except Exception as error:  # importing someone else's package can raise anything
        raise UsageError(
            f"The {what} from {_package(point)} failed to load: {type(error).__name__}: {error}",
            _remedy(point),
        ) from error
    if (version := getattr(plugin, "api_version", None)) != API_VERSION:
        raise UsageError(
            f"The {what} from {_package(point)} has api_version {version}, not {API_VERSION}.",
            f"Install versions of {_package(point)} and {DISTRIBUTION} that go together.",
        )
    return plugin


def _package(point: EntryPoint) -> str:
    return point.dist.name if point.dist else point.module


def _remedy(point: EntryPoint) -> str:
    extras = point.dist.metadata.get_all("Provides-Extra", []) if point.dist else []
    if point.name in extras:
        return f"It needs an extra: pip install '{_package(point)}[{point.name}]'"
    return f"Reinstall {_package(point)}, or report this to its authors."
