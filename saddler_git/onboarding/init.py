"""`init`: write settings, and never over a file that is there."""

import os
from pathlib import Path

from saddler_git.evodag.repository import Repository
from saddler_git.model.errors import UsageError
from saddler_git.onboarding.detect.folder import Folder
from saddler_git.onboarding.detect.proposal import AskUser, Proposal, as_yaml, propose


def write_settings(repository: Repository, config: Path, ask: AskUser) -> Proposal:
    if os.path.lexists(config):
        raise UsageError(
            f"There is a {config.name} here already, and it was kept.",
            "Check it with `git saddler doctor`, or remove it to start again.",
        )
    proposal = propose(Folder(repository, config.parent), ask)
    with config.open("x", encoding="utf-8") as file:
        file.write(as_yaml(proposal))
    return proposal
