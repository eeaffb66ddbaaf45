"""`init --skill`: the Agent Skill that teaches a coding agent to be the optimizer."""

import os
from pathlib import Path

from saddler_git.config.scope import SKILL_FOLDERS
from saddler_git.model.errors import UsageError
from saddler_git.onboarding.templates import FOLDER


def write_skill(root: Path) -> list[Path]:
    """Returns the skill's files. If one is there with other content, it writes nothing."""
    skill = (FOLDER / "skill/SKILL.md").read_text(encoding="utf-8")
    files = [root / folder / "SKILL.md" for folder in SKILL_FOLDERS]
    for file in filter(os.path.lexists, files):
        if not file.is_file() or file.read_text(encoding="utf-8", errors="replace") != skill:
            raise UsageError(
                f"{os.path.relpath(file)} differs from this release's skill, and was kept.",
                "To replace it, remove it and repeat the command.",
            )
    for file in files:
        if not file.exists():
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(skill, encoding="utf-8")
    return files
