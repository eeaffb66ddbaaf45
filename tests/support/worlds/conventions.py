"""A simulated text-to-SQL agent that must learn a company's unwritten conventions from examples.

A question comes from one department. It needs a sound query and up to four two-way choices, such
as gross or net revenue. Each convention has a usual way, and some departments want the other.

- The optimizer infers a rule from the failures that it can read, and must guess the rule's scope.
  A rule for everyone breaks the exceptions, and a wrong reference answer teaches a wrong rule.
- The longer the prompt, the less each rule is obeyed. A rule in code is always obeyed, right or
  wrong, but needs the helper that the first such patch brought.
- Advice improves the queries, once for each idea. A change of style suits only some departments.
- Patches to one section of the harness conflict, unless one was written on top of the other.

Most luck belongs to the question, some also to the harness, and the rest to the rollout.
"""

import math
from collections import Counter
from hashlib import blake2b
from itertools import combinations
from random import Random
from statistics import fmean
from struct import unpack
from typing import NamedTuple

COMMON = {
    "skill": 1.6,  # the log-odds of a sound query
    "known": 0.45,  # the share of conventions that the seed already follows
    "exceptions": 0.2,  # the chance that a department departs from a convention
    "legible": 0.65,  # the mean chance that a trace shows which choice was wrong
    "mislabelled": 0.02,  # the share of choices whose reference answer is wrong
    "misjudged": 0.0,  # the chance that the grader errs on one item
    "rubric": 0,  # 1 scores the share of items met, and 0 scores all or nothing
    "advice": 0.3,  # the mean log-odds that a new idea adds
    "crowding": 0.03,  # the log-odds of obedience that a paragraph costs
    "memorise": 0.1,  # the chance that a patch only pastes in the answers shown
    "potent": 1,  # 0 takes from all patches their effect on unseen questions
}
SHAPES = {
    "early": COMMON | {"train": 80, "dev": 60, "rollout": 0.25, "patch": 6.0, "budget": 220},
    "tuned": COMMON
    | {"train": 150, "dev": 120, "rollout": 0.3, "patch": 9.0, "budget": 350}
    | {"skill": 2.6, "known": 0.88, "exceptions": 0.08}
    | {"legible": 0.5, "advice": 0.12, "crowding": 0.05},
    "rubric": COMMON
    | {"train": 30, "dev": 20, "rollout": 0.4, "patch": 4.0, "budget": 140}
    | {"rubric": 1, "misjudged": 0.05, "legible": 0.85, "skill": 0.8, "known": 0.3},
    "null": COMMON
    | {"train": 60, "dev": 50, "rollout": 0.25, "patch": 6.0, "budget": 200}
    | {"potent": 0, "memorise": 0.35},
}
CONVENTIONS = (
    *("revenue", "time zones", "deleted rows", "fiscal years", "currencies", "test accounts"),
    *("rounding", "nulls", "ties", "duplicates", "date ranges", "refunds", "column order"),
    *("active users", "week starts", "percentages", "regions", "trials", "units", "name matching"),
)
DEPARTMENTS = {"sales": 0.32, "finance": 0.24, "product": 0.2, "support": 0.14, "legal": 0.1}
CHOICES = {1: 0.3, 2: 0.35, 3: 0.25, 4: 0.1}
POPULARITY = [1 / (rank + 2) for rank in range(len(CONVENTIONS))]
IDEAS = ("read the schema", "run the query first", "look at sample rows", "plan the joins")
STYLES = ("assume more", "explore longer")
SYMPTOMS = {f"mishandles {name}": name for name in CONVENTIONS}
UNSOUND, OPAQUE = "writes an unsound query", "returns other rows than expected"
OBEDIENCE = 2.2
"""The log-odds that the only rule of a prompt is obeyed."""


class Question(NamedTuple):
    department: str
    references: tuple
    """For each choice, the convention and whether the reference takes the usual way."""
    luck: tuple


class Edit(NamedTuple):
    section: str
    paragraphs: float = 1.0
    usual: bool | None = None
    """Which way a rule demands. The section of a rule is its convention."""
    scope: tuple = ()
    code: bool = False
    lift: tuple = (0.0,) * len(DEPARTMENTS)
    """The log-odds of a sound query that it adds in each department."""
    answers: frozenset = frozenset()
    needs: frozenset = frozenset()
    saw: frozenset = frozenset()
    """The patches that were in its section when it was written."""


class Agent(NamedTuple):
    name: str
    sound: dict
    usual: dict
    """The chance to take the usual way, by convention and department."""
    answers: frozenset
    price: float


def logistic(value):
    return (1 + math.tanh(value / 2)) / 2


def flipped(chance, rate):
    return chance * (1 - rate) + (1 - chance) * rate


class World:
    """A harness is a frozenset of patch ids."""

    def __init__(self, shape, seed, **changed):
        if unknown := changed.keys() - SHAPES[shape].keys():
            raise TypeError(f"unknown parameters: {sorted(unknown)}")
        self.seed, self.shape = seed, SHAPES[shape] | changed
        shape, rng = self.shape, self._rng("company")
        self._wanted, self._instinct, self._legible = {}, {}, {}
        for name in CONVENTIONS:
            known, guess = rng.random() < shape["known"], rng.uniform(0.1, 0.7)
            self._legible[name] = shape["legible"] ** rng.expovariate(0.8)
            for department in DEPARTMENTS:
                wanted = self._wanted[name, department] = rng.random() >= shape["exceptions"]
                learnt = 0.98 if wanted else rng.choice((0.05, 0.05, 0.7))
                self._instinct[name, department] = learnt if known else guess
        self._skill = [rng.gauss(shape["skill"], 0.5) for _ in DEPARTMENTS]
        self._worth = {idea: shape["advice"] * rng.expovariate(1) for idea in IDEAS}
        self._taste = {style: [rng.gauss(0, 0.4) for _ in DEPARTMENTS] for style in STYLES}
        self.train = [f"train-{i:03}" for i in range(int(shape["train"]))]
        self.dev = [f"dev-{i:03}" for i in range(int(shape["dev"]))]
        self._questions = {case: self._question(case) for case in self.train + self.dev}
        self._edits, self._agents = {}, {}

    def rollout(self, harness, case, repeat):
        agent, shape = self._agent(harness), self.shape
        department, references, fixed = self._questions[case]
        habit, fresh = self._draws(agent.name, case), self._draws(agent.name, case, repeat)
        recalled, symptoms, missed = case in agent.answers and fresh[-1] < 0.9, {}, 0
        for item, (name, reference) in enumerate(((None, True), *references)):
            source = fresh[5 + item]
            luck = (fixed if source < 0.7 else habit if source < 0.82 else fresh)[item]
            chance = agent.usual[name, department] if name else agent.sound[department]
            right = recalled or (luck < chance) == reference
            if right == (fresh[10 + item] < shape["misjudged"]):
                missed += 1
                if fixed[5 + item] < self._legible.get(name, shape["legible"]):
                    symptoms[f"mishandles {name}" if name else UNSOUND] = None
        price = agent.price * (0.7 + 0.6 * fixed[-1])
        if not missed:
            return 1.0, "correct", price, "did well"
        score = 1 - missed / (1 + len(references)) if shape["rubric"] else 0.0
        trace = "; ".join(symptoms) or OPAQUE
        return score, trace if shape["rubric"] else "the rows differ", price, trace

    def propose(self, harness, evidence, key):
        evidence = sorted(evidence, key=repr)
        failed = [(case, trace) for case, score, trace in evidence if score not in (None, 1)]
        if not failed:
            return None
        patch = self._digest("patch", sorted(harness), evidence, key).hex()[:12]
        passed = [self._questions[case] for case, score, _ in evidence if score == 1]
        title, edit = self._write(harness, failed, passed, self._rng(patch))
        saw = frozenset(p for p in harness if self._edits[p].section == edit.section)
        self._edits[patch] = edit._replace(saw=saw)
        return patch, title, not edit.answers and len(edit.scope) != 1

    def describe(self, traces, key):
        """Where a trace shows no cause, the optimizer sometimes invents one."""
        rng = self._rng("describe", key)
        told = [rng.choice(trace.split("; ")) for trace in traces]
        return [
            rng.choice(list(SYMPTOMS)) if symptom == OPAQUE and rng.random() < 0.4 else symptom
            for symptom in told
        ]

    def match(self, symptoms, known, key):
        rng = self._rng("match", key)
        return [rng.choice(symptoms) if rng.random() < 0.08 else each for each in symptoms]

    def rate(self, harness, patterns, key):
        """The optimizer knows roughly what is common, and which rules it has already written."""
        rng, ratings = self._rng("rate", key), []
        written = Counter(self._edits[patch].section for patch in harness)
        for pattern in patterns:
            name = SYMPTOMS.get(pattern)
            means = {
                "severity": 0.6,
                "fixability": 0.75 * 0.7 ** written[name] if name else 0.35,
                "risk": 0.3 if name else 0.45,
                "breadth": 0.2 + POPULARITY[CONVENTIONS.index(name)] if name else 0.65,
            }
            noisy = {k: min(1.0, max(0.0, rng.gauss(mean, 0.15))) for k, mean in means.items()}
            ratings.append({"pattern": pattern, **noisy})
        return ratings

    def price(self, kind, shown, key):
        """In patches: a session has a fixed cost, and one for each trace that it reads."""
        fixed, each = {"diagnose": (0.88, 0.04), "resolve": (0.3, 0)}.get(kind, (0.04, 0.02))
        return self.shape["patch"] * (fixed + each * shown)

    def conflicts(self, harness):
        edits = self._edits
        return any(
            edits[a].section == edits[b].section and a not in edits[b].saw and b not in edits[a].saw
            for a, b in combinations(harness, 2)
        )

    def verifies(self, harness):
        return all(self._edits[patch].needs <= harness for patch in harness)

    def truth(self, harness):
        """Exact, because a question's items are independent once its department is known."""
        agent, shape, total = self._agent(harness), self.shape, 0.0
        for department, share in DEPARTMENTS.items():
            keys = [(name, department) for name in CONVENTIONS]
            right = [flipped(agent.usual[key], not self._wanted[key]) for key in keys]
            choice = flipped(fmean(right, POPULARITY), shape["mislabelled"])
            choice = flipped(choice, shape["misjudged"])
            query = flipped(agent.sound[department], shape["misjudged"])
            for n, weight in CHOICES.items():
                score = (query + n * choice) / (1 + n) if shape["rubric"] else query * choice**n
                total += share * weight * score
        return total

    def _write(self, harness, failed, passed, rng):
        """The title and the edit. A cause that recurs in the evidence is likelier to be chosen."""
        if rng.random() < self.shape["memorise"]:
            answers = frozenset(case for case, _ in failed)
            return "Add worked examples", Edit("examples", 0.5 * len(answers), answers=answers)
        clues = [
            (SYMPTOMS[symptom], self._questions[case])
            for case, trace in failed
            for symptom in trace.split("; ")
            if symptom in SYMPTOMS
        ]
        if clues and rng.random() < 0.8:
            counts = Counter(name for name, _ in clues)
            name = rng.choices(list(counts), [count**2 for count in counts.values()])[0]
            cited = [question for each, question in clues if each == name]
            usual = dict(rng.choice(cited).references)[name]
            return self._rule(harness, name, usual, cited, passed, rng)
        kind = rng.choices(("guess", "advice", "style", "nothing", "harm"), (4, 5, 3, 5, 3))[0]
        if kind == "guess":
            question = self._questions[rng.choice(failed)[0]]
            name, reference = rng.choice(question.references)
            usual = reference == (rng.random() < 0.65)
            return self._rule(harness, name, usual, [question], passed, rng)
        if kind == "advice":
            idea = rng.choice(IDEAS)
            lift = self._worth[idea] * rng.uniform(0.5, 1.5)
            return f"Tell the agent to {idea}", Edit(idea, lift=(lift,) * len(DEPARTMENTS))
        if kind == "style":
            style = rng.choice(STYLES)
            suited = list(DEPARTMENTS).index(self._questions[rng.choice(failed)[0]].department)
            sign = math.copysign(1, self._taste[style][suited])
            lift = tuple(sign * taste for taste in self._taste[style])
            return f"Change when to {style}", Edit(style, 0.5, lift=lift)
        loss = rng.expovariate(2) if kind == "harm" else 0.0
        section = rng.choice(("introduction", "tool descriptions", "output format"))
        return f"Reword the {section}", Edit(section, 0.5, lift=(-loss,) * len(DEPARTMENTS))

    def _rule(self, harness, name, usual, cited, passed, rng):
        """A rule is for everyone, unless the optimizer has reason to think it an exception."""
        edits = {patch: self._edits[patch] for patch in sorted(harness)}
        opposed = [p for p, edit in edits.items() if edit.section == name and edit.usual != usual]
        contrary = {q.department for q in cited + passed if (name, not usual) in q.references}
        seen = {q.department for q in cited if (name, usual) in q.references}
        seen = seen or {question.department for question in cited}
        narrow = 0.8 if opposed or contrary else 0.1 if len(seen) > 1 else 0.3 if usual else 0.55
        scope = tuple(sorted(seen) if rng.random() < narrow else DEPARTMENTS)
        everyone = len(scope) == len(DEPARTMENTS)
        code, needs = rng.random() < 0.25, [] if everyone else opposed[:1]
        if code:
            needs += [p for p, edit in edits.items() if edit.code and not edit.needs][:1]
        bug = rng.expovariate(2) if code and rng.random() < 0.2 else 0.0
        lift = (-bug,) * len(DEPARTMENTS)
        edit = Edit(name, 0 if code else 1, usual, scope, code, lift, needs=frozenset(needs))
        whom = "everyone" if everyone else " and ".join(scope)
        return f"{'Enforce' if code else 'Explain'} {name} for {whom}", edit

    def _agent(self, harness):
        if harness not in self._agents:
            self._agents[harness] = self._build(harness)
        return self._agents[harness]

    def _build(self, harness):
        edits = {patch: self._edits[patch] for patch in sorted(harness)}
        answers = frozenset().union(*(edit.answers for edit in edits.values()))
        price = self.shape["rollout"] * (1 + 0.01 * sum(e.paragraphs for e in edits.values()))
        edits = edits if self.shape["potent"] else {}
        crowding = self.shape["crowding"] * sum(edit.paragraphs for edit in edits.values())
        sound, rules = {}, {}
        for place, department in enumerate(DEPARTMENTS):
            lifts = {}
            for patch, edit in edits.items():
                # An idea or a style counts once, however often it is stated.
                once = edit.section in IDEAS + STYLES
                lifts.setdefault(edit.section if once else patch, []).append(edit.lift[place])
                if department in edit.scope:
                    rules.setdefault((edit.section, department), {})[patch] = edit
            lift = sum(map(fmean, lifts.values())) - crowding / 3
            sound[department] = logistic(self._skill[place] + lift)
        usual = self._instinct | {key: self._follow(key, rules[key], crowding) for key in rules}
        if not all(edit.needs <= harness for edit in edits.values() if edit.code):
            sound = dict.fromkeys(sound, 0.0)
        return Agent(self._digest(sorted(harness)).hex()[:12], sound, usual, answers, price)

    def _follow(self, key, rules, crowding):
        """A rule overrides those that it was written on. The agent wavers between the rest."""
        overridden = frozenset().union(*(rule.saw for rule in rules.values()))
        chances = []
        for rule in (rule for patch, rule in rules.items() if patch not in overridden):
            repeats = sum(other.usual == rule.usual for other in rules.values())
            obeyed = 1 if rule.code else logistic(OBEDIENCE - crowding + 0.5 * math.log(repeats))
            chances.append(obeyed * rule.usual + (1 - obeyed) * self._instinct[key])
        return fmean(chances)

    def _question(self, case):
        rng = self._rng("question", case)
        department = rng.choices(list(DEPARTMENTS), DEPARTMENTS.values())[0]
        count = rng.choices(list(CHOICES), CHOICES.values())[0]
        references = tuple(
            (name, self._wanted[name, department] != (rng.random() < self.shape["mislabelled"]))
            for name in rng.choices(CONVENTIONS, POPULARITY, k=count)
        )
        return Question(department, references, self._draws("luck", case))

    def _digest(self, *key):
        return blake2b(repr((self.seed, key)).encode(), digest_size=32).digest()

    def _draws(self, *key):
        """Sixteen uniform numbers, far faster than seeding a generator."""
        return tuple([each / 2**16 for each in unpack("<16H", self._digest(*key))])

    def _rng(self, *key):
        return Random(self._digest(*key))
