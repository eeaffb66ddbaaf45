"""A paused run of any size, written through the real store. Its scores are made up."""

from msgspec.structs import replace

from saddler_git.engine.run import open_run
from saddler_git.evodag.journal import Journal
from saddler_git.evodag.repository import Repository, TreeEntry
from saddler_git.model.candidates import Lesson
from saddler_git.model.comparison import compare
from saddler_git.model.events import Configured
from saddler_git.model.facts import Attacked, Chosen, Drawn
from saddler_git.model.money import Budget
from saddler_git.model.value import digest
from tests.support.toy import Toy

PAIRS = 10


def large_run(folder, candidates):
    """Each candidate has twenty rollouts and a session. One in ten is accepted."""
    toy = Toy.make(folder, sizes=(60, 6, 6))
    toy.saddler("iterate", "--iterations", 1)
    repository = Repository.open(toy.path)
    with open_run(Journal(repository, "run-1")) as run:
        history = run.history
        rollout = next(r for r in history.rollouts if r.split == "train")
        session = next(s for s in history.sessions if s.patch)
        model = history.candidates[1]
        for number in range(2, candidates + 1):
            head, kept = history.head, number % 10 == 0
            blob = repository.store(f"Be helpful.\nRule {number}.\n".encode())
            tree = repository.amended(head.tree, {"prompt.md": TreeEntry("100644", blob)})
            cases = tuple(f"train-{(number + i) % 60}" for i in range(PAIRS))
            before, after = (
                [replace(rollout, key=digest(number, c, side), tree=side, case=c) for c in cases]
                for side in (head.tree, tree)
            )
            run.ledger.write(
                *before, *after, replace(session, key=digest(number), iteration=number)
            )
            child = replace(
                model,
                tree=tree,
                parents=(head.number,),
                verdict="accepted" if kept else "rejected",
                train=compare(before, after, 1),
                dev=model.dev if kept else None,
                lessons=(Lesson(f"Rule {number} made no difference.", cases[:3]),),
            )
            run.commit(child)
            run.record(Drawn(head.number, cases, cases), Attacked(None, cases, number))
            run.record(*(Chosen(role, number) for role in ("head", "best") if kept))
            run.end_round()
        more = {"iterations": candidates + 1}
        run.ledger.write(Configured(budget=Budget(**more), flags=more))
    return toy
