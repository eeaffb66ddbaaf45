"""A `Lab` over the simulated world that touches no disk, so that a search takes milliseconds.

lab = MemoryLab(world("gaia2", seed=1), Budget(usd=700))
drive(search, lab)
lab.gain()
"""

import math
from collections import Counter
from functools import cache

from msgspec.structs import replace

from saddler_git.model.candidates import Candidate
from saddler_git.model.dice import Dice
from saddler_git.model.errors import OutOfBudget
from saddler_git.model.events import FORMAT, Configured, Round, Started, Stopped
from saddler_git.model.history import History, tally
from saddler_git.model.money import FREE, Tokens, Usage
from saddler_git.model.patches import PATCH_TYPES, Patch
from saddler_git.model.steps import Rollout, Session
from saddler_git.model.value import digest
from tests.support.world import SHAPES, World

TOKENS_PER_USD = 100_000


class CachedWorld(World):
    """The same world, which remembers what it has hashed and knows its truth exactly."""

    def __init__(self, params, seed):
        super().__init__(params, seed)
        for name in ("ceiling", "weaknesses", "fixes", "side_effect", "symptom", "effects"):
            setattr(self, name, cache(getattr(self, name)))

    def exact(self, edits):
        """What `truth` tends to as its sample grows."""
        p, (fixed, _, side_effects) = self.params, self.effects(frozenset(edits))
        spared = (1 - p["min_trigger"]) / 2
        ranks = [
            (math.log(1 + 1 / rank, p["weaknesses"] + 1), 1 if f"w{rank}" in fixed else spared)
            for rank in range(1, int(p["weaknesses"]) + 1)
        ]
        one = sum(share * passes for share, passes in ranks)
        # Two draws of the same weakness are one weakness.
        two = one**2 + sum(share**2 * (passes - passes**2) for share, passes in ranks)
        success = 1 - p["one_weakness"] * (1 - one) - p["two_weaknesses"] * (1 - two)
        success *= 0.6 * p["flaky"] + (1 - p["flaky"] - p["unsolvable"]) * p["steady_pass"]
        for cause in set(side_effects) - fixed:
            success *= 1 - self.between(0.02, p["regress_breadth"], "reach", cause) * (1 - spared)
        return self.mean_score(success)

    def gain(self, edits):
        """The true gain over the seed, in points."""
        return 100 * (self.exact(edits) - self.exact(()))


def world(shape="gaia2", seed=0, **changes):
    assert set(changes) <= set(SHAPES[shape])
    return CachedWorld(SHAPES[shape] | changes, seed)


class MemoryLab:
    """`answer(task)` stands in for a model: it returns a reply, or None to decline.

    Override `outcome` for invalid rollouts or other scores, and `combine` for conflicts. The clock
    is simulated: `jobs` rollouts at a time take `seconds` each, and a session takes as long as one.
    """

    patch_types = tuple(PATCH_TYPES)
    categories = {}

    def __init__(
        self,
        world,
        budget,
        *,
        answer=None,
        answer_usd=0.0,
        preset="default",
        pass_score=1.0,
        random_seed=0,
        jobs=1,
        seconds=1.0,
    ):
        self.world, self.answer, self.answer_usd = world, answer, answer_usd
        self.jobs, self.seconds = jobs, seconds
        self.train, self.dev = world.cases("train"), world.cases("dev")
        self.dice = Dice(random_seed, "run-1")
        self.edits = {}
        """What each tree holds."""
        self.causes = {}
        """The true cause of each rollout's failure, by key: what its trace would tell a model."""
        seed = Candidate(
            tree=self.tree(()), parents=(), operation="seed", verdict="accepted", title="Seed"
        )
        started = Started(
            format=FORMAT,
            id="memory",
            dice=self.dice,
            created=0.0,
            config="saddler.yaml",
            seed=seed,
            preset=preset,
            pass_score=pass_score,
            sizes={"train": len(self.train), "dev": len(self.dev)},
            digests={},
        )
        self.history, self.events = History(started), [started]
        self._splits = dict.fromkeys(self.train, "train") | dict.fromkeys(self.dev, "dev")
        self._paid, self._steps_of, self._used, self._dearest = {}, {}, Counter(), {}
        self._clock = 0.0
        self.allow(budget)
        self.begin_round()

    # For tests and benchmarks.

    def allow(self, budget):
        self._write(Configured(budget=budget))

    def begin_round(self):
        """Also enters an open round again, as a resume does."""
        self._position, self._repeats, self._conclusions = 0, 0, []
        self._iteration = self.history.spend.iterations

    def end_round(self):
        self._write(Round(tuple(self._conclusions), self._clock / 60))
        self.begin_round()

    def stop(self, reason):
        self._write(Stopped(reason, finished=True, minutes=self._clock / 60))
        return reason

    def tree(self, edits):
        name = digest(sorted(edits))
        self.edits[name] = frozenset(edits)
        return name

    def gain(self, candidate=None):
        """The true gain of a candidate, by default `best`, in points."""
        return self.world.gain(self.edits[(candidate or self.history.best).tree])

    def outcome(self, trial):
        """The score (None if invalid), the feedback and the true cause."""
        return self.world.rollout(self.edits[trial.tree], trial.case, trial.repeat)

    # The protocol.

    def fresh(self):
        self._repeats += 1
        return self.dice.repeat("round", self.history.round, self._repeats - 1)

    def run(self, trials, stage):
        start, rollouts = self._clock, []
        due = 0
        for trial in trials:
            key, self._position = f"{trial.tree}/{trial.case}/{trial.repeat}", self._position + 1
            if key not in self._paid:
                usage = self._charge("rollouts", self.world.params["rollout_usd"])
                due += 1
                self._clock = start + math.ceil(due / self.jobs) * self.seconds
                score, feedback, self.causes[key] = self.outcome(trial)
                split = self._splits[trial.case]
                self._keep(
                    Rollout(
                        **self._step(key, usage),
                        **trial._asdict(),
                        split=split,
                        stage=stage,
                        score=score,
                        status="invalid" if score is None else "scored",
                        feedback=feedback if split == "train" else "",
                    )
                )
            rollouts.append(self._paid[key])
        return rollouts

    def patch(self, tasks):
        start, patches = self._clock, []
        for task in tasks:
            assert all(rollout.split == "train" for rollout in task.evidence)
            try:
                patches.append(self._patch(task))
            except OutOfBudget:
                if not patches:
                    raise
                patches.append(None)
        self._clock = start + math.ceil(len(tasks) / self.jobs) * self.seconds
        return patches

    def ask(self, tasks):
        return [self._ask(task) for task in tasks]

    def _ask(self, task):
        self._position += 1
        key = f"{task.kind}/{self.history.round}/{self._position}"
        reply = self.answer(task) if self.answer else None
        if key not in self._paid:
            try:
                usage = self._charge(task.kind, self.answer_usd) if reply else FREE
            except OutOfBudget:
                return None
            status = "answered" if reply else "declined"
            self._keep(Session(**self._step(key, usage), kind=task.kind, status=status))
        return reply

    def combine(self, base, ours, theirs, files=(), purpose=""):
        base, ours, theirs = (self.edits[tree] for tree in (base, ours, theirs))
        return self.tree(ours - (base - theirs) | (theirs - base))

    def commit(self, candidate):
        pending = sum(isinstance(conclusion, Candidate) for conclusion in self._conclusions)
        number = len(self.history.candidates) + pending
        assert all(parent < number for parent in candidate.parents)
        cost = tally(self._steps_of.get(candidate.tree, ()))
        candidate = replace(candidate, number=number, commit=f"{number:040x}", cost=cost)
        self._conclusions.append(candidate)
        return candidate

    def record(self, *facts):
        self._conclusions += facts

    def _patch(self, task):
        self._iteration += 1
        self._position += 1
        key, world = f"diagnose/{self._iteration}", self.world
        if key not in self._paid:
            failures = [(r.case, self.causes[r.key]) for r in task.evidence if (r.score or 0) < 1]
            usage = self._charge("iterations", world.params["patch_usd"] if failures else 0.0)
            patch = None
            if failures:
                edit = world.patch(failures, self._iteration)
                symptom = world.symptom(edit.split()[0])
                patch = Patch(
                    self.tree(self.edits[task.parent.tree] | {edit}),
                    self._iteration,
                    f"Handle it when the {symptom}",
                    f"The {symptom}.",
                    world.patch_type(edit, task.patch_types),
                )
            self._keep(
                Session(
                    **self._step(key, usage),
                    kind="diagnose",
                    status="answered" if patch else "declined",
                    iteration=self._iteration,
                    patch=patch,
                    tree=patch and patch.tree,
                )
            )
        return self._paid[key].patch

    def _charge(self, kind, usd):
        """Counts are exact. Money and tokens must cover the dearest step seen of this kind."""
        budget, tokens = self.history.latest.budget, round(usd * TOKENS_PER_USD)
        dearest = self._dearest.get(kind, 0.0)
        needs = {"usd": dearest, "tokens": round(dearest * TOKENS_PER_USD)}
        if kind in ("rollouts", "iterations"):
            needs[kind] = 1
        for limit, need in needs.items():
            allowed = getattr(budget, limit)
            if allowed is not None and self._used[limit] + need > allowed + 1e-9:
                raise OutOfBudget(limit)
        if budget.minutes is not None and self._clock / 60 >= budget.minutes:
            raise OutOfBudget("minutes")
        self._used[kind] += 1
        self._used["usd"] += usd
        self._used["tokens"] += tokens
        self._dearest[kind] = max(dearest, usd)
        return Usage(usd, Tokens(unsplit=tokens))

    def _step(self, key, usage):
        timing = {"seconds": self.seconds, "minutes": self._clock / 60}
        return {"key": key, "usage": usage, "position": self._position, **timing}

    def _keep(self, step):
        self._paid[step.key] = step
        self._steps_of.setdefault(step.tree, []).append(step)
        self._write(step)

    def _write(self, event):
        self.events.append(event)
        self.history.apply(event)


def drive(search, lab, rounds=100_000):
    """Run a search to its end, and return the reason. `search` may be a function that makes one,
    which is then called for each round, as if every round followed a resume."""
    for _ in range(rounds):
        lab.begin_round()
        try:
            reason = (search() if callable(search) else search).round(lab)
        except OutOfBudget as spent:
            return lab.stop(spent.limit)
        lab.end_round()
        if reason:
            return lab.stop(reason)
    raise AssertionError("The search does not end.")
