"""Digests of what a score depends on: they find a stored rollout, and notice a changed setting."""

from functools import cached_property

from saddler_git.adapters.adapt import Adapted
from saddler_git.config.project import Project
from saddler_git.config.settings import CustomJudge
from saddler_git.model.cases import SPLITS, Split
from saddler_git.model.steps import Trial
from saddler_git.model.value import digest
from saddler_git.optimizer.grading import grader_identity


class CacheKeys:
    """`seed` is the tree in which a judge's command runs."""

    def __init__(self, adapted: Adapted, seed: str) -> None:
        self._cases, self._run = adapted.cases, adapted.project.settings.run
        self._measuring = measuring = _measuring(adapted)
        # Whether there is a judge decides what the agent sees, but which one does not.
        running = measuring | {"run.judge": bool(measuring["run.judge"])}
        self._running = digest(adapted.project.prefix, running)
        reads_the_seed = isinstance(self._run.judge, CustomJudge) and self._run.judge.command
        self._judging = digest(measuring["run.judge"], seed if reads_the_seed else None)

    def rollout(self, trial: Trial) -> str:
        """A digest of all that decides what the agent does."""
        case = self._cases[trial.case]
        told = None if self._run.judge else case.expected
        return digest(trial.tree, case.id, case.digest, told, self._running, trial.repeat)

    def judge(self, case: str) -> str:
        """A digest of all that decides how an output is scored."""
        return digest(self._judging, self._cases[case].expected)[:8]

    @cached_property
    def by_name(self) -> dict[str, str]:
        """A digest of each setting and split, under the name that a user knows it by."""
        found = {name: digest(value) for name, value in self._measuring.items()}
        for split in SPLITS:
            cases = sorted((c.id, c.digest, digest(c.expected)) for c in self._cases.of(split))
            found[split_label(split)] = digest(cases)
        return found


def split_label(split: Split) -> str:
    """A split's key in `CacheKeys.by_name`. Journals store it, and messages show it."""
    return f"the {split} cases"


def _measuring(adapted: Adapted) -> dict[str, object]:
    """The settings that affect scores.

    An adapter's identity replaces its command and judge, which may contain this machine's paths.
    """
    settings = adapted.project.settings
    run = settings.run
    how = {
        "run.timeout": float(run.timeout),
        "run.env": run.env,
        "run.setup": run.setup,
        "run.link": run.link,
        # Under a judge the agent's checkout lacks these files, such as an answer key.
        "protected": sorted(settings.protected) if run.judge else [],
    }
    if adapted.identity:
        return {"run.adapter": adapted.identity, "run.judge": None, **how}
    return {"run.command": run.command, "run.judge": _judge(adapted.project), **how}


def _judge(project: Project) -> object:
    judge = project.settings.run.judge
    by_a_model = isinstance(judge, CustomJudge) and judge.rubric
    return (judge, grader_identity(project)) if by_a_model else judge
