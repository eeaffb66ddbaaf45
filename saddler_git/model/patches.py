"""A change to the harness, and the papers' eight types of them."""

from typing import Literal

from saddler_git.model.value import Value

Component = Literal["prompt", "tool", "middleware"]
Phase = Literal["capability", "steering"]
PatchType = Literal[
    "prompt-rule",
    "tool-description",
    "hook",
    "new-tool",
    "tool-arguments",
    "tool-fix",
    "infrastructure",
    "agent-loop",
]

PATCH_TYPES: dict[PatchType, tuple[Phase, Component]] = {
    "prompt-rule": ("steering", "prompt"),
    "tool-description": ("steering", "tool"),
    "hook": ("steering", "middleware"),
    "new-tool": ("capability", "tool"),
    "tool-arguments": ("capability", "tool"),
    "tool-fix": ("capability", "tool"),
    "infrastructure": ("capability", "middleware"),
    "agent-loop": ("capability", "middleware"),
}


class FileChange(Value, frozen=True):
    """One file of a diff, by its path from the repository's root. None if the file is absent."""

    path: str
    before: bytes | None
    after: bytes | None
    link: bool = False
    """The new entry is a symbolic link or a submodule, not a regular file."""


class Patch(Value, frozen=True):
    """A tree that the optimizer wrote and that passed every free check, with its description."""

    tree: str
    iteration: int
    title: str
    diagnosis: str
    patch_type: PatchType
    explanation: str = ""
    files: tuple[str, ...] = ()
    broad: bool = False
    """Its author expects it to help cases of every kind."""
    lesson: str = ""
    pattern: str | None = None
    """The pattern that it is for, if its author chose one."""
