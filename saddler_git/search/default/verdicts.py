"""Give patches their verdicts, and keep the working parent at the set that is believed best."""

from itertools import compress

from msgspec.structs import replace

from saddler_git.model.candidates import Candidate, Lesson, Verdict
from saddler_git.model.comparison import compare
from saddler_git.model.facts import Attacked, Chosen
from saddler_git.model.lab import Lab
from saddler_git.model.text import counted
from saddler_git.search.default.arrays import Array
from saddler_git.search.default.estimates import Estimates
from saddler_git.search.default.flaw_likelihood import FIX
from saddler_git.search.default.narrow_effects import MEMORISES, NOTHING


class Verdicts:
    """Commits what is settled. At the `last`, what is not goes by its expected effect."""

    def __init__(self, lab: Lab, estimates: Estimates, repetitions: int, last: bool) -> None:
        self._lab, self._estimates, self._seen = lab, estimates, estimates.seen
        self._narrow, self._repetitions, self._last = estimates.model.narrow, repetitions, last

    def commit(self) -> bool:
        """False if there is nothing to commit."""
        return self._revert() or self._decide()

    def _revert(self) -> bool:
        """One at a time, since the others' effects are then estimated again."""
        lab, estimates, head = self._lab, self._estimates, self._lab.history.head
        for number in sorted(self._seen.head, key=estimates.helps.__getitem__):
            change, patch = self._seen.changes[number], self._seen.changes[number].candidate
            # A reverted patch never returns, so this takes more certainty than a rejection.
            settled = self._last or estimates.helps[number] < estimates.priors.doubt / 2
            if patch is None or change.by_user or not settled or estimates.net[number] > 0:
                continue
            # A patch that a later one builds on cannot be taken out, and so stays.
            if (tree := lab.combine(change.after, head.tree, change.before)) and tree != head.tree:
                reason = self._reason(number)
                revert = replace(
                    Candidate.revert(tree, head.number, patch),
                    diagnosis=f"Later rollouts show that candidate {patch.number} does not help.",
                    pattern=patch.pattern,
                    effect=estimates.effect((), {number}),
                    reason=reason,
                    lessons=(Lesson(f'"{patch.title}" was reverted. {reason}', change.shown),),
                )
                lab.record(Chosen("head", lab.commit(revert).number))
                return True
        return False

    def _decide(self) -> bool:
        lab, seen, estimates = self._lab, self._seen, self._estimates
        head, committed = lab.history.head, False
        tree, kept = head.tree, dict[int, Candidate]()
        waiting = {n for n, change in enumerate(seen.changes) if change.candidate is None}
        for number in sorted(seen.undecided | waiting, key=lambda n: (-estimates.upside[n], n)):
            change, verdict, remark = seen.changes[number], self._verdict(number), ""
            if verdict == "accepted" and any(self._overlap(number, other) for other in kept):
                continue  # it is estimated again once the other is in the working parent
            if number in seen.dropped:
                verdict, remark = "inconclusive", "You took out a patch that it was written on."
            if verdict == "accepted":
                if (joined := self._join(tree, number)) in (None, tree):
                    verdict, remark = "inconclusive", "It cannot be joined to the working parent."
                tree = joined or tree
            if verdict and number in waiting:
                committed, candidate = True, self._commit(number, verdict, remark)
            if verdict == "accepted":
                kept[number] = change.candidate or candidate
        if kept:
            lab.record(Chosen("head", self._with(head, tree, kept).number))
        return committed or bool(kept)

    def _verdict(self, number: int) -> Verdict | None:
        estimates, priors = self._estimates, self._estimates.priors
        measured = self._seen.changes[number].rollouts >= self._repetitions
        if measured and estimates.net[number] > 0:
            if self._last or estimates.helps[number] > 1 - priors.doubt:
                return "accepted"
        elif (
            measured
            and estimates.upside[number] < priors.upkeep
            and not estimates.is_promising(number)
        ):
            return "rejected"
        return "inconclusive" if self._last else None

    def _overlap(self, one: int, other: int) -> bool:
        """Both patches probably fix the same flaw."""
        return bool(self._narrow.switches[FIX][:, [one, other]].all(1).any())

    def _join(self, tree: str, number: int) -> str | None:
        """A session is paid to resolve a conflict only once, and for a patch that surely helps."""
        change, estimates = self._seen.changes[number], self._estimates
        if change.before == tree:
            return change.after
        purpose = ""
        if (
            change.proposal
            and not change.candidate
            and estimates.helps[number] > 1 - estimates.priors.doubt
        ):
            purpose = f'Add "{change.proposal.patch.title}", and keep every other change.'
        return self._lab.combine(change.before, tree, change.after, (), purpose)

    def _with(self, head: Candidate, tree: str, kept: dict[int, Candidate]) -> Candidate:
        """The next working parent: the one patch itself, or a merge of all."""
        parts = list(kept.values())
        on_head = parts[0].parents == (head.number,) and parts[0].verdict == "accepted"
        if on_head and len(parts) == 1:
            return parts[0]
        first, others = (parts[0], parts[1:]) if on_head else (head, parts)
        numbers = [part.number for part in others]
        noun = "candidates" if len(others) > 1 else "candidate"
        title = f"Merge {noun} {', '.join(map(str, numbers))} into {first.number}"
        merge = replace(
            Candidate.merge(tree, [first.number, *numbers], title),
            explanation="\n".join(f"{part.number}: {part.title}" for part in others),
            effect=self._estimates.effect(list(kept)[on_head:]),
        )
        return self._lab.commit(merge)

    def _commit(self, number: int, verdict: Verdict, remark: str) -> Candidate:
        seen, change = self._seen, self._seen.changes[number]
        proposal = change.proposal
        assert proposal
        # What its parent had fixed already is left out, and so is dev.
        switches, parent = self._narrow.switches, sorted(seen.trees[change.before])
        moved = self._cases(switches[:, :, number].any(0))
        taken = set(self._cases(switches[FIX][:, parent].any(1))).difference(moved)
        cases = [
            c for c in dict.fromkeys([*change.shown, *moved]) if c in seen.train and c not in taken
        ]
        rollouts = [rollout for case in cases for rollout in seen.rollouts.get(case, ())]
        before = [rollout for rollout in rollouts if number not in seen.trees[rollout.tree]]
        after = [rollout for rollout in rollouts if number in seen.trees[rollout.tree]]
        later = {rollout.key for rollout in seen.history.rollouts[proposal.since :]}
        pass_score, reason = seen.history.started.pass_score, remark or self._reason(number)
        fresh = compare((r for r in before if r.key in later), after, pass_score)
        lesson = Lesson(f'"{proposal.patch.title}" was {verdict}. {reason}', change.shown)
        told = (Lesson(proposal.patch.lesson, change.shown),) if proposal.patch.lesson else ()
        candidate = self._lab.commit(
            replace(
                Candidate.of(proposal.patch, proposal.parent, verdict),
                pattern=change.pattern,
                train=compare(before, after, pass_score) if after else None,
                confirm=replace(fresh, dropped=0) if fresh.cases else None,
                effect=self._estimates.effect({number}),
                reason=reason,
                lessons=told if verdict == "inconclusive" else (*told, lesson),
            )
        )
        self._lab.record(Attacked(change.pattern, change.shown, candidate.number))
        return candidate

    def _cases(self, flaws: Array) -> list[str]:
        """The cases of the flaws that are true in this mask."""
        return list(compress(self._estimates.model.flaws.case, flaws))

    def _reason(self, number: int) -> str:
        estimates, change = self._estimates, self._seen.changes[number]
        if not change.rollouts:
            return "The budget ended before it was run."
        said, kinds = [], self._narrow.kinds[:, FIX, number].round(6)
        fixed, broken = (set(self._cases(each)) for each in self._narrow.switches[:, :, number])
        if unseen := len(fixed.difference(change.shown)):
            said.append(f"It fixed {counted(unseen, 'case')} that its author did not see.")
        elif kinds[MEMORISES] > 0.5:
            said.append("It seems to help only the cases that its author saw.")
        elif fixed:
            said.append(f"It fixed {counted(len(fixed), 'case')} that its author saw.")
        elif kinds[NOTHING] > 1 - estimates.priors.doubt:
            said.append("The failures that it was written for remain.")
        if broken:
            said.append(f"It made {counted(len(broken), 'other case')} fail in a new way.")
        chance, rollouts = min(estimates.helps[number], 0.99), counted(change.rollouts, "rollout")
        return " ".join(
            [*said, f"After {rollouts} with it, the chance that it helps is {chance:.0%}."]
        )
