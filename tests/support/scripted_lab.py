"""A `MemoryLab` whose scores and replies a test writes by hand."""

from msgspec.structs import replace

from saddler_git.config.search import SearchSettings
from saddler_git.model.candidates import Candidate
from saddler_git.model.money import Budget, Usage
from saddler_git.model.steps import Trial
from saddler_git.search.presets import search_for
from tests.support.memory_lab import MemoryLab, drive, world


class ScriptedLab(MemoryLab):
    """`score(patches, case)` scores a tree by how many patches it contains; None is invalid.

    `replies` maps a kind of task to a function that answers it. `tasks` keeps all that was asked.
    """

    def __init__(self, score, *, train=6, dev=4, replies=None, usd=None, **budget):
        simulated = world("exact", train=train, dev=dev)
        super().__init__(simulated, Budget(**budget, usd=usd), answer=self._reply)
        self.score, self.replies, self.tasks = score, replies or {}, []

    def outcome(self, trial):
        score = self.score(len(self.edits[trial.tree]), trial.case)
        return score, f"{trial.case} broke", self.world.params["rollout_usd"], "w1"

    def patch(self, tasks):
        self.tasks += tasks
        return [p and replace(p, files=(f"{p.iteration}.md",)) for p in super().patch(tasks)]

    def asked(self, kind):
        return [task for task in self.tasks if isinstance(task, kind)]

    def facts(self, kind):
        return [fact for fact in self.history.conclusions if isinstance(fact, kind)]

    def search(self, preset="autosaddler", repetitions=1, **policies):
        """Run to the end, with a new search for every round, and return the reason."""
        settings = SearchSettings(preset=preset, **policies)
        return drive(lambda: search_for(settings, repetitions), self, rounds=200)

    def between_rounds(self, *facts):
        self.begin_round()
        self.record(*facts)
        self.end_round()

    def add(self, *edits, parent=0, **fields):
        """Commit a candidate with these edits, in a round of its own."""
        fields = {"operation": "patch", "verdict": "accepted", "title": "Add a rule"} | fields
        self.begin_round()
        candidate = self.commit(Candidate(tree=self.tree(edits), parents=(parent,), **fields))
        self.end_round()
        return candidate

    def rollouts(self, cases, candidate=None):
        tree = (candidate or self.history.seed).tree
        return self.run([Trial(tree, case, self.fresh()) for case in cases], "evaluate")

    def _reply(self, task):
        self.tasks.append(task)
        return self.replies.get(type(task), lambda task: None)(task)


class PricedLab(ScriptedLab):
    """Each patch multiplies the reported cost of a rollout by `factor`."""

    factor = 0.5

    def _keep(self, step):
        if hasattr(step, "case"):
            step = replace(step, usage=Usage(self.factor ** len(self.edits[step.tree])))
        super()._keep(step)


def rising(patches, case):
    """Every patch helps every case, and no case ever passes."""
    return patches / (patches + 1)


def on_dev(*means):
    """As `rising` on train. On dev, the score of a tree with 0, 1, ... patches."""
    return lambda patches, case: means[patches] if "dev" in case else rising(patches, case)
