"""A candidate's ancestry as one line of steps, and those of them that a target still lacks."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from saddler_git.evodag.merging import merge_trees
from saddler_git.evodag.repository import Repository
from saddler_git.model.candidates import Candidate
from saddler_git.model.history import History
from saddler_git.review.already_merged import Step, unshipped

_COMMITS_READ = 100


class Replay(NamedTuple):
    tree: str
    steps: list[Step]
    """As they were applied, less those that changed nothing."""
    conflicts: list[Step]
    """Those that were left out, each with the files that conflict."""


def still_to_ship(
    repository: Repository, history: History, candidate: Candidate, target: str
) -> Replay:
    """The candidate's steps that are not in the commit `target`, applied to it."""
    return _onto(repository, _line(repository, history, candidate, target), target)


def taken_out(repository: Repository, steps: Sequence[Step], seed: str, target: str) -> set[int]:
    """The candidates of those steps that arrived in `target` at some time since the seed.

    The files tell, since a squash merge may drop the trailers.
    """
    files = sorted({file for step in steps for file in step.files})
    asked = "rev-list", "--first-parent", "--reverse", f"-{_COMMITS_READ}", f"{seed}..{target}"
    commits = repository.git("--literal-pathspecs", *asked, "--", *files).split()
    lacking = (
        {step.candidate.number for step in unshipped(repository, steps, repository.tree_of(commit))}
        for commit in (seed, *commits)
    )
    return {number for before, after in pairwise(lacking) for number in before - after}


def beyond(repository: Repository, history: History, candidate: Candidate, target: str) -> set[int]:
    """The run's patches that `target` has and the candidate never had, as after a rollback."""
    had, tree = {each.number for each in history.ancestry(candidate)}, repository.tree_of(target)
    steps = (
        _step_of(repository, history, each)
        for each in history.accepted
        if each.operation == "patch" and each.number not in had
    )
    return {
        step.candidate.number
        for step in steps
        if not unshipped(repository, [step], tree) and unshipped(repository, [step], candidate.tree)
    }


def _step_of(repository: Repository, history: History, candidate: Candidate) -> Step:
    parent = history.candidates[candidate.parents[0]]
    return Step.between(repository, candidate, parent.tree, candidate.tree)


def _onto(repository: Repository, line: Sequence[Step], commit: str) -> Replay:
    """A patch and its revert are both left out, where that ends in the same tree."""
    tree = repository.tree_of(commit)
    steps = unshipped(repository, line, tree)
    whole = _replay(repository, steps, tree)
    undone = {s.candidate.number for s in steps} & {s.candidate.reverts for s in steps}
    if not undone:
        return whole
    kept = [s for s in steps if not undone & {s.candidate.number, s.candidate.reverts}]
    short = _replay(repository, kept, tree)
    return short if whole.conflicts or short.tree == whole.tree else whole


def _line(repository: Repository, history: History, last: Candidate, target: str) -> list[Step]:
    """Each step starts where the one before ended, and the last ends in the candidate's tree."""
    firsts = [last]
    while firsts[-1].parents:
        firsts.append(history.candidates[firsts[-1].parents[0]])
    line: list[Step] = []
    for candidate in reversed(firsts[:-1]):
        parent, outsider = history.candidates[candidate.parents[0]], candidate.outsider
        if outsider and repository.git.maybe("merge-base", outsider, target) == outsider:
            # The run merged the target in, and settled its conflicts: the line starts anew there.
            line = _ending_in(repository, _onto(repository, line, outsider), candidate)
        elif len(candidate.parents) > 1:
            brought = _brought(repository, history, candidate)
            line += _ending_in(repository, _replay(repository, brought, parent.tree), candidate)
        else:
            line.append(_step_of(repository, history, candidate))
    return line


def _brought(repository: Repository, history: History, merge: Candidate) -> list[Step]:
    """The patches and reverts of a merge's other parents, in the files that it took."""
    first = history.candidates[merge.parents[0]]
    had = {ancestor.number for ancestor in history.ancestry(first)}
    taken = repository.changed(first.tree, merge.tree)
    steps = (
        _step_of(repository, history, each)
        for each in history.ancestry(merge)
        if each.number not in had and len(each.parents) == 1
    )
    narrowed = (step._replace(files=tuple(f for f in step.files if f in taken)) for step in steps)
    return [step for step in narrowed if step.files]


def _ending_in(repository: Repository, replay: Replay, merge: Candidate) -> list[Step]:
    """What a replay leaves of a merge is a patch as it was resolved, or else the merge's own."""
    steps = replay.steps
    if replay.tree == merge.tree:
        return steps
    if steps and not replay.conflicts:  # the same changes, stacked in another order
        last = steps[-1]
        return [*steps[:-1], Step.between(repository, last.candidate, last.before, merge.tree)]
    owner = replay.conflicts[0].candidate if len(replay.conflicts) == 1 else merge
    return [*steps, Step.between(repository, owner, replay.tree, merge.tree)]


def _replay(repository: Repository, steps: Sequence[Step], tree: str) -> Replay:
    applied, conflicts = [], []
    for step in steps:
        merged = merge_trees(repository, step.before, tree, step.after, step.files)
        if merged.conflicts:
            conflicts.append(step._replace(files=merged.conflicts))
        elif merged.tree != tree:
            applied.append(Step.between(repository, step.candidate, tree, merged.tree))
            tree = merged.tree
    return Replay(tree, applied, conflicts)
