"""`pr`: build the branch, put it through the gates, and open the request."""

import logging
import shlex
from collections.abc import Iterable
from dataclasses import dataclass, field

from msgspec.structs import replace

from saddler_git.config.project import load_project
from saddler_git.engine.prices import usual_usd
from saddler_git.engine.progress import Progress
from saddler_git.engine.store import RunStore
from saddler_git.evodag.leaks import leaks
from saddler_git.evodag.remotes import Move, Remote
from saddler_git.model.candidates import Candidate
from saddler_git.model.errors import Refused, Unfinished
from saddler_git.model.history import History
from saddler_git.model.money import Budget
from saddler_git.model.text import counted, listed
from saddler_git.model.value import Report
from saddler_git.review.branch import commit_steps, place
from saddler_git.review.forges import Forge, Route, forge_of
from saddler_git.review.gates import Request, review
from saddler_git.review.lineage import beyond, still_to_ship, taken_out
from saddler_git.review.pr_body import Bundle, Item
from saddler_git.review.result import Review
from saddler_git.review.sealed_results import result_for
from saddler_git.review.target import Target, survey
from saddler_git.stats.rules import Rule

log = logging.getLogger("saddler_git")


@dataclass(frozen=True)
class PrOptions:
    """What was typed after `pr`."""

    candidate: str = "best"
    target: str | None = None
    remote: str | None = None
    push: bool = True
    rule: Rule = "improves"
    budget: Budget = field(default_factory=Budget)
    jobs: int | None = None


class Shipment(Report, frozen=True, kw_only=True):
    """With no `branch`, nothing was left to ship."""

    run: str
    candidate: int
    target: str
    base: str
    branch: str | None = None
    commit: str | None = None
    candidates: tuple[int, ...] = ()
    """One for each commit."""
    offered_again: tuple[int, ...] = ()
    """Those of them that the target once had."""
    title: str = ""
    body: str = ""
    review: Review | None = None
    url: str | None = None
    updated: bool = False
    push_command: str | None = None
    """Where there is a remote, and the branch was not pushed to it."""


def ship(store: RunStore, history: History, order: PrOptions, progress: Progress) -> Shipment:
    """All that can fail for free is tried before the gates are paid for."""
    repository, candidate = store.repository, store.candidate(history, order.candidate)
    remote = Remote.named(repository, order.remote) if order.remote else Remote.usual(repository)
    stem = f"saddler/{history.name}/pr-"
    with survey(repository, remote, order.target, stem) as (target, there):
        blank = Shipment(
            run=history.name, candidate=candidate.number, target=target.name, base=target.commit
        )
        if not (items := _build(store, history, candidate, target)):
            return blank
        tip = items[-1].commit
        branch = place(repository, stem + target.name.replace("/", "-"), tip, there)
    progress.say(f"Built {branch} on {target.name}, with {counted(len(items), 'commit')}.")
    route, ref = Route(branch, target.name), f"refs/heads/{branch}"
    sendable = order.push and f"refs/heads/{target.name}" in there
    if sendable:
        _refuse_secrets(store, ref, tip, target)
    forge = _usable_forge(remote, route) if remote and sendable else None
    usd = usual_usd(history.rollouts, None)
    request = Request(target.commit, tip, order.rule, order.budget, order.jobs, usd=usd)
    found = review(store, request, progress)
    tested = result_for(store, history, candidate.tree)
    bundle = Bundle(history, candidate, target.name, items, found, tested)
    shipment = replace(
        blank,
        branch=branch,
        commit=tip,
        candidates=tuple(item.candidate.number for item in items),
        offered_again=tuple(item.candidate.number for item in items if item.again),
        title=bundle.title,
        body=bundle.body,
        review=found,
    )
    if remote is None:
        return shipment
    if forge is None or found.verdict == "rejected":
        lease = [f"--force-with-lease={branch}:{there[ref]}"] if ref in there else []
        return replace(
            shipment, push_command=shlex.join(["git", "push", *lease, remote.name, branch])
        )
    remote.push({ref: Move(there.get(ref), tip)})
    return _open(forge, route, shipment)


def _build(store: RunStore, history: History, candidate: Candidate, target: Target) -> list[Item]:
    repository, run = store.repository, f"--run {history.name}"
    replay = still_to_ship(repository, history, candidate, target.commit)
    if extra := beyond(repository, history, candidate, target.commit):
        log.warning(
            f"{target.name} has {_named(extra)}, which candidate {candidate.number} "
            "lacks. A request leaves that in place: take it back with `git revert`."
        )
    if replay.conflicts:
        first = replay.conflicts[0]
        raise Refused(
            f"Candidate {first.candidate.number} conflicts with {target.name} in "
            f"{listed(first.files)}. Nothing was changed.",
            f"Settle it with `git saddler merge {candidate.number} {target.commit[:12]} {run}`, "
            "and give `pr` the number of that merge.",
        )
    if replay.tree == repository.tree_of(target.commit):
        return []
    scope = load_project(repository.root, store.config).scope
    if again := taken_out(repository, replay.steps, history.seed.commit, target.commit):
        log.warning(
            f"Offered again, though {target.name} has dropped or rewritten it: {_named(again)}. If "
            f"that was meant, run `git saddler revert NUMBER {run}`, and give `pr` the number of "
            "that revert."
        )
    commits = commit_steps(repository, replay.steps, target.commit)
    return [
        Item(
            step.candidate,
            commit,
            {path: scope.component(path) for path in step.files},
            step.candidate.number in again,
        )
        for step, commit in zip(replay.steps, commits, strict=True)
    ]


def _named(candidates: Iterable[int]) -> str:
    return listed([f"candidate {number}" for number in sorted(candidates)])


def _refuse_secrets(store: RunStore, ref: str, tip: str, target: Target) -> None:
    """`limits` reads neither commit messages nor the environment."""
    if found := list(leaks(store.repository, {ref: tip}, [target.commit])):
        raise Refused(
            "\n".join(found[:10]),
            "Nothing was sent or paid. If that is no secret, or is revoked, add `--no-push` and "
            "push the branch yourself.",
        )


def _usable_forge(remote: Remote, route: Route) -> Forge | None:
    try:
        if forge := forge_of(remote):
            forge.find(route)
    except Unfinished as error:
        log.warning(f"{error.cause}\nThe request is printed instead.")
        return None
    return forge


def _open(forge: Forge, route: Route, shipment: Shipment) -> Shipment:
    try:
        if existing := forge.find(route):
            forge.update(existing.number, shipment.title, shipment.body)
            return replace(shipment, url=existing.url, updated=True)
        return replace(shipment, url=forge.create(route, shipment.title, shipment.body))
    except Unfinished as error:
        raise Unfinished(
            error.cause,
            f"{route.branch} is pushed. Repeat the command, which reuses what the gates paid for, "
            "or print the request with `--no-push`.",
        ) from error
