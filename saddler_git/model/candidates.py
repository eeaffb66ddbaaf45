"""A candidate harness: one commit of the EvoDAG."""

from collections.abc import Sequence
from typing import Literal

from saddler_git.model.comparison import Comparison
from saddler_git.model.money import Spend
from saddler_git.model.patches import Patch, PatchType
from saddler_git.model.value import Tagged, Value

Operation = Literal["seed", "patch", "merge", "revert"]
Verdict = Literal["accepted", "rejected", "inconclusive"]


class Lesson(Value, frozen=True):
    text: str
    cases: tuple[str, ...] = ()
    """The train cases that it was learnt from."""


class Score(Value, frozen=True):
    """A mean over a whole split, with invalid rollouts scored 0."""

    mean: float
    cases: int
    invalid: int = 0
    usd: float | None = None
    """The agent's mean cost per rollout."""


class Effect(Value, frozen=True):
    """An estimate of how much a change raises the mean score on unseen cases."""

    mean: float
    error: float
    """Its standard error."""

    def __str__(self) -> str:
        return f"{100 * self.mean:+z.1f} ± {100 * self.error:.1f} points"


class Candidate(Tagged, tag="candidate", frozen=True, kw_only=True):
    """The search fills in what it found; `Lab.commit` adds `number`, `commit` and `cost`."""

    tree: str
    parents: tuple[int, ...]
    operation: Operation
    verdict: Verdict
    title: str
    diagnosis: str = ""
    explanation: str = ""
    patch_type: PatchType | None = None
    files: tuple[str, ...] = ()
    """What changed against the first parent."""
    iteration: int | None = None
    pattern: str | None = None
    reverts: int | None = None
    outsider: str | None = None
    """A commit of the user's own that was merged in, as the last parent."""
    train: Comparison | None = None
    """Against the parent's rollouts that led to the patch."""
    confirm: Comparison | None = None
    """Against the parent, on fresh rollouts of both."""
    dev: Score | None = None
    effect: Effect | None = None
    """Against its first parent, as it was estimated when the commit was made."""
    lessons: tuple[Lesson, ...] = ()
    reason: str = ""
    """Why the verdict is what it is, where the scores do not say."""
    number: int = 0
    commit: str = ""
    cost: Spend = Spend()
    """Of the session that wrote its tree, and of that tree's rollouts until it was committed."""

    @classmethod
    def of(cls, patch: Patch, parent: int, verdict: Verdict) -> "Candidate":
        return cls(
            tree=patch.tree,
            parents=(parent,),
            operation="patch",
            verdict=verdict,
            title=patch.title,
            diagnosis=patch.diagnosis,
            explanation=patch.explanation,
            patch_type=patch.patch_type,
            files=patch.files,
            iteration=patch.iteration,
            lessons=(Lesson(patch.lesson),) if patch.lesson else (),
        )

    @classmethod
    def merge(cls, tree: str, parents: Sequence[int], title: str) -> "Candidate":
        return cls(
            tree=tree, parents=tuple(parents), operation="merge", verdict="accepted", title=title
        )

    @classmethod
    def revert(cls, tree: str, parent: int, patch: "Candidate") -> "Candidate":
        return cls(
            tree=tree,
            parents=(parent,),
            operation="revert",
            verdict="accepted",
            title=f'Revert "{patch.title}"',
            reverts=patch.number,
        )

    @property
    def evidence(self) -> Comparison | None:
        """Each case before and after, from fresh rollouts where it has them."""
        if not (self.train and self.confirm):
            return self.confirm or self.train
        cases = {change.case: change for change in (*self.train.cases, *self.confirm.cases)}
        return Comparison(tuple(cases.values()))
