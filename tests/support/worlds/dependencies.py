"""A simulated agent on multi-step tasks, with patches that conflict and depend on each other.

A case is a sequence of tool calls and then an answer. Its chance to pass is the product of the
chances to survive each hazard on the way, and a trace shows only the first hazard that struck.

- A step can hit a fault of the harness. A fault has several forms, and a fix covers the forms that
  its author saw and some of the others. Some faults mostly occur right after another one.
- A step can fail by a random slip. Retries lower that chance and a longer prompt raises it.
- A step can hit the side effect of a patch, or two prompt rules that contradict each other.
- A long case can run out of turns. Retries and self-checks use turns.
- The model can reason wrongly, the case's reference answer can be wrong, and the grader can err.

An agent tends to repeat its behaviour on a case until a patch happens to disturb that case. This
changes which cases pass, but not the expected score on unseen cases.
"""

import math
from collections import Counter, namedtuple
from dataclasses import dataclass, field
from hashlib import blake2b
from itertools import combinations
from random import Random
from struct import unpack

KINDS = ("fix", "general", "memorise", "nothing", "harm")
COMMON = {
    "train": 80,
    "dev": 50,
    "faulty": 0.12,  # the share of steps that meet a fault
    "skew": 1.3,  # how much commoner the commonest faults are than the rest
    "fixable": 0.85,  # the share of faults that a patch can fix
    "slip": 0.015,  # the chance of a random slip at each step
    "hard": 0.18,  # the mean chance of wrong reasoning
    "turns": 12,  # the turn limit, where a step takes about one turn
    "steady": 0.6,  # the chance that a rollout repeats the agent's usual behaviour on the case
    "churn": 0.08,  # the share of cases whose usual behaviour a patch draws again
    "dilution": 0.03,  # the relative rise in slips for each rule in the prompt
    "mislabelled": 0.03,  # the share of cases with a wrong reference answer
    "misgraded": 0.01,  # the chance that the grader reverses a verdict
    "invalid": 0.02,  # the share of rollouts that give no score
    "credit": 0.0,  # the score of a failure that finished all its steps
    "mix": (48, 14, 12, 15, 11),  # the weights of KINDS
    "side_effects": 0.3,  # the chance that a fix also breaks something
}
# `rollout`, `patch` and `budget` are dollars.
SHAPES = {
    "young": COMMON
    | {"train": 60, "dev": 40, "faulty": 0.2, "skew": 2.2, "fixable": 0.95, "hard": 0.12}
    | {"slip": 0.03, "turns": 14, "invalid": 0.04, "side_effects": 0.2}
    | {"mix": (60, 14, 9, 10, 7), "rollout": 0.25, "patch": 4, "budget": 200},
    "deterministic": COMMON
    | {"train": 200, "dev": 100, "steady": 0.98, "churn": 0.05, "misgraded": 0, "invalid": 0.002}
    | {"rollout": 0.01, "patch": 2, "budget": 80},
    "mature": COMMON
    | {"train": 120, "dev": 80, "faulty": 0.05, "skew": 1.0, "fixable": 0.85, "slip": 0.006}
    | {"hard": 0.05, "turns": 15, "mix": (40, 8, 15, 18, 19), "side_effects": 0.4}
    | {"mislabelled": 0.02, "rollout": 0.3, "patch": 5, "budget": 600},
    "graded": COMMON
    | {"train": 50, "dev": 30, "faulty": 0.18, "steady": 0.4, "credit": 0.8}
    | {"mislabelled": 0.06, "misgraded": 0.06, "rollout": 0.15, "patch": 3, "budget": 180},
    "dear": COMMON
    | {"train": 45, "dev": 30, "hard": 0.25, "turns": 10, "invalid": 0.06}
    | {"rollout": 2.5, "patch": 5, "budget": 1000},
    "null": COMMON
    | {"mix": (0, 0, 50, 50, 0), "churn": 0, "dilution": 0}
    | {"rollout": 0.2, "patch": 3, "budget": 200},
}
TOOLS = ("shell", "editor", "search", "browser", "database", "calendar", "mail", "test runner")
MISTAKES = ("sends bad arguments to", "misreads", "stops waiting for", "ignores an error from")
FAULTS = {f"{mistake} the {tool}": tool for tool in TOOLS for mistake in MISTAKES}
MISAPPLIED = {tool: f"misapplies an instruction to the {tool}" for tool in TOOLS}
SLIP, TURNS, REASONING = "makes a careless call", "runs out of turns", "reasons wrongly"
CAUSES = (*FAULTS, *MISAPPLIED.values(), SLIP, TURNS, REASONING)
WORDINGS = ("the agent", "the model", "it repeatedly")
SESSION_SHARE = {"extract": 0.12, "normalize": 0.04, "score": 0.06, "resolve": 0.35}
FORMS = 5  # of each fault
USES = 12  # of each tool; a side effect breaks some of them
TOPICS, PROMPT_PLACES, TOOL_PLACES, FAMILIES, UNSEEN = 10, 8, 2, 6, 1200

# A `use` is a pair of a tool and a number, and a `form` is a pair of a fault and a number.
Step = namedtuple("Step", "use form trigger")
Case = namedtuple("Case", "steps turns hard mislabelled luck")


@dataclass
class Patch:
    name: str
    base: frozenset  # the harness that it was written for
    place: tuple = ()  # the part of a file that it edits
    rewrites: str = ""  # the patch whose lines it edits
    needs: str = ""  # the patch without which it has no effect
    calls: bool = False  # whether it calls code of the patch that it needs
    repairs: str = ""  # the patch whose side effects it removes
    rule: tuple = ()  # the topic of its prompt rule and the side that the rule takes
    fixes: dict = field(default_factory=dict)  # the share that it removes of each form
    breaks: dict = field(default_factory=dict)  # the chance that it fails each use
    retry: float = 0.0
    check: float = 0.0
    pace: float = 1.0
    memorised: tuple = ()
    luck: dict = field(default_factory=dict)


@dataclass
class Agent:
    """What the patches of a harness add up to."""

    name: str
    left: dict = field(default_factory=dict)  # the share that remains of each form
    intact: dict = field(default_factory=dict)  # the chance that each use survives side effects
    slip: float = 0.0
    check: float = 0.0
    pace: float = 1.0
    size: float = 1.0  # the relative price of a turn
    memorised: set = field(default_factory=set)
    luck: dict = field(default_factory=dict)
    hazards: dict = field(default_factory=dict)  # a cache by case


class World:
    """A harness is a frozenset of patch ids that this object's `propose` returned."""

    def __init__(self, shape, seed, **changed):
        if unknown := changed.keys() - SHAPES[shape].keys():
            raise TypeError(f"unknown parameters: {sorted(unknown)}")
        self.name, self.seed, self.shape = shape, seed, SHAPES[shape] | changed
        self._patches, self._agents, self._truths = {}, {}, {}
        rng = self._rng("world")
        faults = rng.sample(list(FAULTS), len(FAULTS))
        # The last eight faults occur only after one of the twelve commonest.
        self._behind = dict(zip(rng.sample(faults[:12], 8), faults[-8:], strict=True))
        self._weight = {
            f: (rank + 1.5) ** -self.shape["skew"] for rank, f in enumerate(faults[:-8])
        }
        self._fixable = {fault: rng.random() < self.shape["fixable"] for fault in faults}
        self._families = [self._family(rng) for _ in range(FAMILIES)]
        self.train = [f"train-{i:03}" for i in range(self.shape["train"])]
        self.dev = [f"dev-{i:03}" for i in range(self.shape["dev"])]
        self._cases = {case: self._case(self._rng("case", case)) for case in self.train + self.dev}
        self._unseen = [self._case(rng) for _ in range(UNSEEN)]
        self._contested = [some_uses(rng, rng.randint(4, 12)) for _ in range(TOPICS)]

    def rollout(self, harness, case, repeat):
        agent, task, shape = self._agent(harness), self._cases[case], self.shape
        digest = blake2b(f"{agent.name} {case} {repeat}".encode(), digest_size=32).digest()
        valid, usual, luck, grade, recall, tell, length, read = (
            number / 2**32 for number in unpack(">8I", digest)
        )
        turns = min(task.turns * agent.pace, shape["turns"])
        usd = shape["rollout"] * agent.size * (0.25 + 0.16 * turns) * (0.7 + 0.6 * length)
        if valid < shape["invalid"]:
            return None, "the sandbox stopped responding", usd / 2, ""
        if usual < shape["steady"]:
            luck = agent.luck.get(case, task.luck)
        if case not in agent.hazards:
            agent.hazards[case] = self._hazards(task, agent)
        cause, done = next(
            ((c, n) for alive, c, n in agent.hazards[case] if luck >= alive), ("", 0)
        )
        if case in agent.memorised and recall < 0.9:
            cause = ""
        if grade < shape["misgraded"]:
            cause, done = ("", 0) if cause else (REASONING, len(task.steps))
        if not cause:
            return 1.0, "correct", usd, "did well"
        feedback = "wrong final state"
        if cause == TURNS:
            feedback = "turn limit reached"
        elif done < len(task.steps) and tell < 0.5:
            feedback = f"step {done + 1} failed in the {task.steps[done].use[0]}"
        # A quarter of traces mislead, mostly towards blaming the model's reasoning.
        if read < 0.25:
            cause = REASONING if read < 0.12 else CAUSES[int(read * 1e6) % len(CAUSES)]
        return shape["credit"] * done / len(task.steps), feedback, usd, f"step {done + 1}: {cause}"

    def propose(self, harness, evidence, key):
        shown = sorted(evidence, key=repr)
        rng = self._rng("patch", sorted(harness), shown, key)
        failed = [(c, read_cause(t)) for c, score, t in shown if score is not None and score < 1]
        if rng.random() < (0.03 if failed else 0.6):
            return None
        # The optimizer prefers a repeated cause, and a concrete one to the model's reasoning.
        counts = Counter(cause for _, cause in failed) or Counter([rng.choice(CAUSES)])
        weights = [n**2 * (0.3 if cause == REASONING else 1) for cause, n in counts.items()]
        target = rng.choices(list(counts), weights)[0]
        aimed = sorted({case for case, cause in failed if cause == target})
        fix, general, memorise, *others = self.shape["mix"]
        support = math.sqrt(min(len(aimed), 4))
        mix = (fix * support, general, memorise / support if aimed else 0, *others)
        kind = rng.choices(KINDS, mix)[0] if any(mix) else "nothing"
        if kind == "fix" and target in (SLIP, TURNS, REASONING):
            kind = rng.choice(("general", "memorise", "nothing"))
        patch = Patch(f"{rng.getrandbits(48):012x}", harness)
        self._place(patch, kind, target, rng)
        if kind == "fix":
            self._write_fix(patch, target, aimed, rng)
        elif kind == "general":
            write_general(patch, target, rng)
        elif kind == "memorise":
            patch.memorised = tuple(c for c, _ in failed if c in aimed or rng.random() < 0.3)
        elif kind == "harm":
            count = rng.randint(15, 40) if rng.random() < 0.12 else rng.randint(1, 5)
            patch.breaks = dict.fromkeys(some_uses(rng, count), rng.uniform(0.3, 0.9))
        # Passing rollouts in the evidence show the optimizer some of what it must not break.
        passed = [self._cases[case] for case, score, _ in shown if score == 1]
        for use in sorted({step.use for task in passed for step in task.steps}):
            if rng.random() < 0.4:
                patch.breaks.pop(use, None)
        if patch.rule or kind != "nothing":
            churn = self.shape["churn"] * (1 if patch.rule else 0.4)
            patch.luck = {case: rng.random() for case in self._cases if rng.random() < churn}
        self._patches[patch.name] = patch
        claim = rng.random() < {"general": 0.8, "harm": 0.45}.get(kind, 0.25)
        title = f"Handle cases where the agent {target}"
        return patch.name, title, None if rng.random() < 0.15 else claim

    def describe(self, traces, key):
        rng = self._rng("describe", list(traces), key)
        return [f"{rng.choice(WORDINGS)} {read_cause(trace)}" for trace in traces]

    def match(self, symptoms, known, key):
        """Sometimes a symptom joins the wrong pattern, or starts a duplicate of the right one."""
        rng, names, matched = self._rng("match", list(symptoms), key), list(known), []
        for symptom in symptoms:
            cause, draw = read_cause(symptom), rng.random()
            name = next((name for name in names if name.endswith(cause)), symptom)
            if draw < 0.06 and names:
                name = rng.choice(names)
            elif draw < 0.14:
                name = symptom
            if name not in names:
                names.append(name)
            matched.append(name)
        return matched

    def rate(self, harness, patterns, key):
        rng, left = self._rng("rate", sorted(harness), key), self._agent(harness).left
        commonest, ratings = max(self._weight.values()), []
        for pattern in patterns:
            cause = read_cause(pattern)
            guess = {"severity": 0.5, "fixability": 0.35, "breadth": 0.65, "risk": 0.5}
            if cause in FAULTS:
                remaining = sum(left.get((cause, n), 1) for n in range(FORMS)) / FORMS
                guess = {
                    "severity": 0.4 + 0.35 * remaining,
                    "fixability": 0.7 if self._fixable[cause] else 0.55,
                    "breadth": 0.3 + 0.35 * self._weight.get(cause, 0) / commonest,
                    "risk": 0.3,
                }
            noisy = {name: min(1, max(0, rng.gauss(mean, 0.18))) for name, mean in guess.items()}
            ratings.append({"pattern": pattern} | noisy)
        return ratings

    def price(self, kind, shown, key):
        size = SESSION_SHARE.get(kind, 1) * (0.8 + 0.05 * shown)
        return (
            self.shape["patch"] * size * self._rng("price", kind, key).lognormvariate(-0.06, 0.35)
        )

    def conflicts(self, harness):
        """A conflict is settled once a patch of the set was written on the resolved tree."""
        patches = [self._patches[name] for name in harness]
        trees = [patch.base | {patch.name} for patch in patches]
        for a, b in combinations(patches, 2):
            if a.place == b.place and not any(a.name in t and b.name in t for t in trees):
                return True
        return any(
            not any(patch.name in tree and patch.rewrites not in tree for tree in trees)
            for patch in patches
            if patch.rewrites and patch.rewrites not in harness
        )

    def verifies(self, harness):
        patches = (self._patches[name] for name in harness)
        return all(patch.needs in harness for patch in patches if patch.calls)

    def truth(self, harness):
        if harness not in self._truths:
            agent = self._agent(harness)
            self._truths[harness] = sum(self._expected(c, agent) for c in self._unseen) / UNSEEN
        return self._truths[harness]

    def _rng(self, *key):
        return Random(repr((self.name, self.seed, key)))

    def _family(self, rng):
        """A family of cases favours some tools, and so meets those tools' faults more often."""
        tools = {tool: rng.gammavariate(1.2, 1) for tool in TOOLS}
        return list(tools.values()), [w * tools[FAULTS[f]] for f, w in self._weight.items()]

    def _case(self, rng):
        shape, steps = self.shape, []
        tool_weights, fault_weights = rng.choice(self._families)
        for tool in rng.choices(TOOLS, tool_weights, k=rng.choice((2, 3, 3, 4, 4, 5, 6, 8))):
            if rng.random() >= shape["faulty"]:
                steps.append(Step((tool, rng.randrange(USES)), None, 0))
                continue
            faults = rng.choices(list(self._weight), fault_weights)
            if faults[0] in self._behind and rng.random() < 0.7:
                faults.append(self._behind[faults[0]])
            for fault in faults:
                use, form = (FAULTS[fault], rng.randrange(USES)), (fault, rng.randrange(FORMS))
                steps.append(Step(use, form, min(1, rng.uniform(0.5, 1.3))))
        return Case(
            steps=steps,
            turns=len(steps) * rng.lognormvariate(0, 0.35),
            hard=rng.betavariate(0.5 * shape["hard"], 0.5 * (1 - shape["hard"])),
            mislabelled=rng.random() < shape["mislabelled"],
            luck=rng.random(),
        )

    def _hazards(self, case, agent):
        """For each hazard in order: the chance to get past it, its name and the steps before it."""
        alive, hazards = 1.0, []
        for done, (use, form, trigger) in enumerate(case.steps):
            if form:
                alive *= 1 - trigger * agent.left.get(form, 1)
                hazards.append((alive, form[0], done))
            if use in agent.intact:
                alive *= agent.intact[use]
                hazards.append((alive, MISAPPLIED[use[0]], done))
            alive *= 1 - agent.slip
            hazards.append((alive, SLIP, done))
        alive /= 1 + (case.turns * agent.pace / self.shape["turns"]) ** 6
        hazards.append((alive, TURNS, len(case.steps) - 1))
        alive *= 0 if case.mislabelled else 1 - case.hard ** (1 + agent.check)
        hazards.append((alive, REASONING, len(case.steps)))
        return hazards

    def _expected(self, case, agent):
        misgraded, credit = self.shape["misgraded"], self.shape["credit"]
        hazards = self._hazards(case, agent)
        passes, partial, before = hazards[-1][0], 0.0, 1.0
        if credit:
            for alive, _, done in hazards:
                partial += (before - alive) * credit * done / len(case.steps)
                before = alive
        return (1 - misgraded) * (passes + partial) + misgraded * (1 - passes + passes * credit)

    def _works(self, patch, harness):
        while patch.needs:
            if patch.needs not in harness:
                return False
            patch = self._patches[patch.needs]
        return True

    def _agent(self, harness):
        if harness not in self._agents:
            self._agents[harness] = self._combine(harness)
        return self._agents[harness]

    def _combine(self, harness):
        agent = Agent(f"{self._rng('harness', sorted(harness)).getrandbits(64):x}")
        # Older patches come first, so that the newest one to disturb a case decides its luck.
        patches = [self._patches[name] for name in sorted(harness)]
        patches.sort(key=lambda patch: len(patch.base))
        working = [patch for patch in patches if self._works(patch, harness)]
        repaired = {patch.repairs for patch in working}
        rules = [patch.rule for patch in patches if patch.rule]
        contested = sorted({topic for topic, side in rules if (topic, not side) in rules})
        broken = [dict.fromkeys(self._contested[topic], 0.4) for topic in contested]
        broken += [patch.breaks for patch in working if patch.name not in repaired]
        for patch in patches:
            # A call to missing code fails nearly every use of the tool.
            if patch.calls and patch.needs not in harness:
                broken.append({(patch.place[0], n): 0.9 for n in range(USES)})
        for breaks in broken:
            for use, chance in breaks.items():
                agent.intact[use] = agent.intact.get(use, 1) * (1 - chance)
        for patch in working:
            obeyed = 0.5 if patch.rule and patch.rule[0] in contested else 1
            for form, share in patch.fixes.items():
                agent.left[form] = agent.left.get(form, 1) * (1 - share * obeyed)
            agent.pace *= patch.pace
            agent.memorised.update(patch.memorised)
            agent.luck.update(patch.luck)
        dilution = self.shape["dilution"] * len(rules)
        retry = diminishing(patch.retry for patch in working)
        agent.slip = min(1, self.shape["slip"] * (1 + dilution) * math.exp(-retry))
        agent.check = diminishing(patch.check for patch in working)
        agent.size = 1 + dilution / 3
        return agent

    def _place(self, patch, kind, target, rng):
        """Make the patch an edit of a tool's code or a rule in the prompt."""
        earlier = [self._patches[name] for name in sorted(patch.base)]
        if kind != "memorise" and target in FAULTS and rng.random() < 0.6:
            patch.place = FAULTS[target], rng.randrange(TOOL_PLACES)
            same_tool = [other for other in earlier if other.place[0] == FAULTS[target]]
            if same_tool and rng.random() < 0.5:
                patch.needs, patch.calls = rng.choice(same_tool).name, True
        else:
            # Many rules are appended to the end of the prompt, which is place 0.
            patch.place = "prompt", 0 if rng.random() < 0.3 else rng.randrange(1, PROMPT_PLACES)
            topic, side = rng.randrange(TOPICS), rng.random() < 0.5
            # The optimizer usually agrees with a rule that it can see.
            same_topic = [other for other in earlier if other.rule and other.rule[0] == topic]
            if same_topic and rng.random() < 0.75:
                side = same_topic[0].rule[1]
            # A rule with no general effect has a topic of its own and contradicts nothing.
            patch.rule = (topic if kind in ("fix", "general", "harm") else patch.name), side
        same_place = [other for other in earlier if other.place == patch.place]
        if same_place and rng.random() < 0.6:
            patch.rewrites = max(same_place, key=lambda other: len(other.base)).name

    def _write_fix(self, patch, target, aimed, rng):
        steps = [step for case in aimed for step in self._cases[case].steps]
        earlier = [self._patches[name] for name in sorted(patch.base)]
        if target not in FAULTS:
            uses = {step.use for step in steps if MISAPPLIED[step.use[0]] == target}
            culprits = [other for other in earlier if uses & other.breaks.keys()]
            if culprits and rng.random() < 0.7:
                culprit = rng.choice(culprits)
                patch.needs = patch.repairs = patch.rewrites = culprit.name
                patch.place, patch.rule = culprit.place, ()
            return
        seen = {step.form for step in steps if step.form and step.form[0] == target}
        if seen and self._fixable[target]:
            reach = 1 - rng.uniform(0.05, 0.7) ** len(seen)
            share = rng.uniform(0.55, 0.95) if patch.rule else rng.uniform(0.85, 1)
            forms = [(target, n) for n in range(FORMS)]
            patch.fixes = {form: share for form in forms if form in seen or rng.random() < reach}
        # A fix often extends an earlier fix of the same fault, or of the fault that hid it.
        related = [
            other
            for other in earlier
            if any(target in (fault, self._behind.get(fault)) for fault, _ in other.fixes)
        ]
        if related and not patch.needs and rng.random() < 0.6:
            patch.needs = rng.choice(related).name
        if rng.random() < self.shape["side_effects"]:
            uses = [(FAULTS[target], n) for n in rng.sample(range(USES), rng.randint(1, 3))]
            patch.breaks = dict.fromkeys(uses, rng.uniform(0.2, 0.8))


def write_general(patch, target, rng):
    """Add a retry, a self-check or a shortcut. Each has a cost as well as a use."""
    if target not in (SLIP, TURNS, REASONING):
        target = rng.choice((SLIP, TURNS, REASONING))
    if target == SLIP:
        patch.retry, patch.pace = rng.expovariate(1 / 0.4), rng.uniform(1, 1.08)
    elif target == REASONING:
        patch.check, patch.pace = rng.expovariate(1 / 0.25), rng.uniform(1, 1.15)
    else:
        patch.pace = rng.uniform(0.82, 1)
        patch.breaks = dict.fromkeys(some_uses(rng, rng.randint(0, 3)), rng.uniform(0.1, 0.5))


def diminishing(gains):
    """The best of several similar measures counts in full, the next by half, and so on."""
    return sum(gain / 2**rank for rank, gain in enumerate(sorted(gains, reverse=True)))


def some_uses(rng, count):
    return [(TOOLS[n // USES], n % USES) for n in rng.sample(range(len(TOOLS) * USES), count)]


def read_cause(text):
    """The cause that a trace, a symptom or a pattern names."""
    return next((cause for cause in CAUSES if text.endswith(cause)), REASONING)
