"""A simulated agent that follows item-response theory, and an optimizer that patches it.

A case has a difficulty, draws on two of five skills, and may hit one of twenty faults, some of
which no harness can mend. The spread of 5 logits gives the U shape of Terminal-Bench, where two
trials of one agent disagree on about 13% of tasks. Two harnesses never share their luck.
"""

import math
from collections import namedtuple
from operator import mul
from random import Random

KINDS = ("broad", "narrow", "trade-off", "overfit", "nothing", "harm")
USUAL, UNTUNED = (20, 25, 15, 15, 12, 13), (28, 30, 12, 13, 9, 8)
# `start` is the seed harness's score and `mix` holds the weights of KINDS. `rollout`, `patch` and
# `budget` are dollars. A harness of n patches loses bloat * n ** 1.4 logits. `churn` is the
# standard deviation, in logits, of a patch's unintended effect on a case.
COMMON = {"bloat": 0.012, "churn": 0.5}
SHAPES = {
    "agentic": dict(
        COMMON, train=80, dev=50, start=0.45, mix=USUAL, rollout=0.8, patch=8, budget=600
    ),
    "cheap": dict(
        COMMON, train=150, dev=75, start=0.55, mix=UNTUNED, rollout=0.005, patch=1, budget=40
    ),
    "small": dict(
        COMMON, train=15, dev=8, start=0.50, mix=UNTUNED, rollout=0.1, patch=1.5, budget=50
    ),
    "mature": dict(
        COMMON,
        train=100,
        dev=50,
        start=0.85,
        mix=(6, 16, 14, 14, 8, 42),
        rollout=0.2,
        patch=3,
        budget=200,
    ),
    "null": dict(
        COMMON,
        train=60,
        dev=40,
        start=0.50,
        mix=(0, 0, 0, 60, 40, 0),
        bloat=0,
        churn=0,
        rollout=0.1,
        patch=2,
        budget=100,
    ),
}
SKILLS = [
    f"is weak at {skill}"
    for skill in ("planning", "using tools", "reading", "arithmetic", "checking")
]
FAULTS = [
    f"{verb} the {noun}"
    for verb in ("truncates", "misparses", "ignores", "overwrites")
    for noun in ("listing", "timestamp", "warning", "settings", "attachment")
]
CAUSES = FAULTS + SKILLS
SESSION_SHARE = {"extract": 0.10, "normalize": 0.03, "score": 0.05}  # of a patch's price
SPREAD, SLIP, QUIRKS, UNSEEN = 5.0, 0.01, 8, 1500
SKILL_CAP = 2.0  # the logits that patches can add to one skill

Case = namedtuple("Case", "number ease slope skills fault depth quirks partial telling price")
Patch = namedtuple("Patch", "skills mends learnt quirks")
Agent = namedtuple("Agent", "ids skill left learnt quirks")


class World:
    """A harness is a frozenset of patch ids that this object's `propose` returned."""

    def __init__(self, shape, seed, **changed):
        if unknown := changed.keys() - SHAPES[shape].keys():
            raise TypeError(f"unknown parameters: {sorted(unknown)}")
        self.name, self.seed, self.shape = shape, seed, SHAPES[shape] | changed
        self._patches, self._agents, self._truths = {}, {}, {}
        rng = self._rng("faults")
        commonest_first = rng.sample(FAULTS, len(FAULTS))
        self._share = {fault: 1 / (rank + 1.5) for rank, fault in enumerate(commonest_first)}
        self._mendable = {fault: rng.random() < 0.75 for fault in commonest_first}
        count = self.shape["train"]
        self._cases = {f"case-{i:04}": self._case(i) for i in range(count + self.shape["dev"])}
        self.train, self.dev = list(self._cases)[:count], list(self._cases)[count:]
        self._unseen = [self._case(-1 - i) for i in range(UNSEEN)]
        self._calibrate()

    def rollout(self, harness, case, repeat):
        agent, case = self._agent(harness), self._cases[case]
        rng = self._rng("rollout", case.number, agent.ids, repeat)
        usd = round(self.shape["rollout"] * case.price * rng.lognormvariate(-0.02, 0.2), 6)
        if rng.random() < self._chance(case, agent):
            return 1.0, "correct", usd, "did well"
        score = sum(rng.random() < 0.5 for _ in range(3)) / 4 if case.partial else 0.0
        feedback = f"the agent {cause(case, agent)}" if case.telling else "wrong answer"
        return score, feedback, usd, label(case, agent, rng)

    def propose(self, harness, evidence, key):
        """Patch the commonest cause seen. More failures, and more alike, give a better patch."""
        agent = self._agent(harness)
        shown = [self._cases[c] for c, score, _ in evidence if score is not None and score < 1]
        rng = self._rng("patch", agent.ids, sorted(case.number for case in shown), key)
        failed = sorted(set(shown))
        seen = [label(case, agent, rng) for case in failed]
        labels = rng.sample(seen, len(seen))
        target = max(labels, key=labels.count) if labels else rng.choice(CAUSES)
        aimed = [case for case, name in zip(failed, seen, strict=True) if name == target]
        related = sum(cause(case, agent) == target for case in failed)
        kind = self._kind(len(failed), related, rng)
        skills, mends = self._effect(kind, target, aimed, rng)
        # Any patch that does something is tailored a little to its cases and moves the others.
        learnt = {case.number: rng.expovariate(1 / 1.5) for case in aimed if kind != "nothing"}
        if kind == "overfit":
            learnt = {
                case.number: rng.uniform(4, 12)
                for case in failed
                if case in aimed or rng.random() < 0.4
            }
        churn = 0 if kind == "nothing" else self.shape["churn"] / math.sqrt(QUIRKS)
        patch = "".join(rng.choices("bcdfghjklmnpqrstvwxz", k=10))
        quirks = [rng.gauss(0, churn) for _ in range(QUIRKS)]
        self._patches[patch] = Patch(skills, mends, learnt, quirks)
        return patch, f"Add note {patch}", None

    def describe(self, traces, key):
        return list(traces)

    def match(self, symptoms, known, key):
        rng, known = self._rng("normalize", key, list(symptoms)), list(known)
        return [rng.choice(known) if known and rng.random() < 0.05 else s for s in symptoms]

    def rate(self, harness, patterns, key):
        rng, left = self._rng("score", key, []), self._agent(harness).left

        def about(value):
            return min(1, max(0, rng.gauss(value, 0.2)))

        return [
            {
                "pattern": name,
                "severity": about(0.2 + 0.5 * left.get(name, 1)),
                "fixability": about(0.65 if self._mendable.get(name) else 0.4),
                "risk": about(0.4),
                "breadth": about(0.2 + self._share.get(name, 0.3)),
            }
            for name in patterns
        ]

    def price(self, kind, shown, key):
        """The list price covers three rollouts to read, and each further one adds 4%."""
        size = SESSION_SHARE.get(kind, 1) * (0.88 + 0.04 * min(shown, 30))
        noise = self._rng("price", kind, key).lognormvariate(-0.02, 0.2)
        return round(self.shape["patch"] * size * noise, 6)

    def conflicts(self, harness):
        return False

    def verifies(self, harness):
        return True

    def truth(self, harness):
        if harness not in self._truths:
            self._truths[harness] = self._expected(self._agent(harness))
        return self._truths[harness]

    def _rng(self, *key):
        return Random(repr((self.name, self.seed, key)))

    def _case(self, number):
        rng = self._rng("case", number)
        fault = None
        if rng.random() < 0.65:
            fault = rng.choices(list(self._share), self._share.values())[0]
        return Case(
            number=number,
            ease=rng.gauss(0, SPREAD),
            slope=rng.lognormvariate(0, 0.25),
            skills=tuple(rng.sample(SKILLS, 2)),
            fault=fault,
            depth=rng.uniform(2, 8),
            quirks=tuple(rng.gauss(0, 1) for _ in range(QUIRKS)),
            partial=rng.random() < 0.2,
            telling=rng.random() < 0.3,
            price=rng.lognormvariate(-0.08, 0.4),
        )

    def _calibrate(self):
        """Find by bisection the offset at which the seed harness scores `start`."""
        agent, low, high = self._agent(frozenset()), -20.0, 20.0
        for _ in range(14):
            self._offset = (low + high) / 2
            if self._expected(agent) < self.shape["start"]:
                low = self._offset
            else:
                high = self._offset

    def _agent(self, harness):
        """What the patches add up to. Gains saturate, but losses and bloat do not."""
        if harness in self._agents:
            return self._agents[harness]
        ids = sorted(harness)
        patches = [self._patches[patch] for patch in ids]
        bloat = self.shape["bloat"] * len(patches) ** 1.4
        skill, left, learnt = {}, {}, {}
        for name in SKILLS:
            moves = [patch.skills.get(name, 0) for patch in patches]
            up, down = sum(m for m in moves if m > 0), sum(m for m in moves if m < 0)
            skill[name] = SKILL_CAP * math.tanh(up / SKILL_CAP) + down - bloat
        for patch in patches:
            for fault, part in patch.mends.items():
                left[fault] = left.get(fault, 1) * (1 - part)
            for number, lift in patch.learnt.items():
                learnt[number] = learnt.get(number, 0) + lift
        quirks = [math.fsum(patch.quirks[i] for patch in patches) for i in range(QUIRKS)]
        self._agents[harness] = Agent(ids, skill, left, learnt, quirks)
        return self._agents[harness]

    def _chance(self, case, agent):
        first, second = case.skills
        logit = self._offset + case.ease + 0.7 * agent.skill[first] + 0.3 * agent.skill[second]
        logit += agent.learnt.get(case.number, 0) + sum(map(mul, case.quirks, agent.quirks))
        if case.fault:
            logit -= case.depth * agent.left.get(case.fault, 1)
        return (1 - SLIP) * (1 + math.tanh(case.slope * logit / 2)) / 2

    def _expected(self, agent):
        total = 0
        for case in self._unseen:
            chance = self._chance(case, agent)
            total += chance + (1 - chance) * 0.375 * case.partial
        return total / UNSEEN

    def _kind(self, failures, related, rng):
        insight = 0.4
        if failures:
            insight = 0.8 + 0.1 * math.log2(min(failures, 12))
            insight += 0.2 * math.log2(min(max(related, 1), 6))
        weights = [
            weight * insight if kind in ("broad", "narrow") else weight
            for kind, weight in zip(KINDS, self.shape["mix"], strict=True)
        ]
        return rng.choices(KINDS, weights)[0]

    def _effect(self, kind, target, aimed, rng):
        """The logits that a patch adds to each skill, and the share of each fault that it mends."""
        main = target if target in SKILLS else aimed[0].skills[0] if aimed else rng.choice(SKILLS)
        if kind == "broad":
            size = rng.gammavariate(2, 0.13)
            return {name: size * rng.uniform(0.5, 1.5) for name in SKILLS}, {}
        if kind == "narrow" and target in SKILLS:
            return {main: rng.gammavariate(2, 0.4)}, {}
        if kind == "narrow" and self._mendable[target]:
            return {}, {target: rng.uniform(0.5, 1)}
        if kind == "trade-off":
            other = rng.choice([name for name in SKILLS if name != main])
            return {main: rng.gammavariate(2, 0.5), other: -rng.gammavariate(2, 0.5)}, {}
        if kind == "harm":
            # One harmful patch in ten is an outright bug.
            size = rng.uniform(1, 4) if rng.random() < 0.1 else rng.gammavariate(2, 0.13)
            return {name: -size * rng.uniform(0.5, 1.5) for name in SKILLS}, {}
        return {}, {}


def cause(case, agent):
    """Why a case fails: its fault while that is largely unmended, else its main skill."""
    return case.fault if case.fault and agent.left.get(case.fault, 1) > 0.3 else case.skills[0]


def label(case, agent, rng):
    """The cause as a reader of the trace sees it."""
    right = rng.random() < (0.9 if case.telling else 0.65)
    return cause(case, agent) if right else rng.choice(CAUSES)
