"""Each task's inputs to its session: evidence files, prompt variables and request fields."""

import shutil
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import msgspec

from saddler_git.model.cases import Cases
from saddler_git.model.history import History
from saddler_git.model.money import Budget
from saddler_git.model.patches import PATCH_TYPES
from saddler_git.model.ports import Traces
from saddler_git.model.steps import Rollout
from saddler_git.model.tasks import (
    AnyTask,
    Diagnose,
    Evolve,
    Explore,
    Extract,
    Normalize,
    Rate,
    Reflect,
    Resolve,
)
from saddler_git.model.value import Value
from saddler_git.optimizer.history_files import describe
from saddler_git.optimizer.read_access import ReadAccess

LATEST_SCORES = 20


class ShownRollout(Value, frozen=True):
    """One rollout, as `request.json` lists it."""

    case_id: str
    input: object
    expected: object
    score: float
    feedback: str
    trace_dir: str
    candidate: int | None
    """Whose rollout it is. None for a tree that is no candidate, such as a pending patch."""
    scores: list[dict[str, float | None]]
    """The case's latest scores, oldest first, each with its candidate."""


@dataclass(frozen=True)
class TaskInputs:
    template: str
    variables: Mapping[str, object]
    request: Mapping[str, object] = field(default_factory=dict)


@dataclass(frozen=True)
class InputWriter:
    """Whatever can grow with a run is written to a file, and never put into a prompt."""

    cases: Cases
    access: ReadAccess
    traces: Traces

    def write(self, task: AnyTask, history: History, folder: Path) -> TaskInputs:
        match task:
            case Diagnose():
                return self._diagnose(task, history, folder)
            case Reflect():
                return self._reflect(task, history, folder)
            case Evolve():
                return TaskInputs("evolve", {"head": task.head.number, "best": history.best.number})
            case Resolve():
                facts = {"files": task.files, "purpose": task.purpose}
                return TaskInputs("resolve", facts, {"conflicts": task.files})
            case Extract():
                evidence = self._rollouts(history, folder, task.failures)
                return TaskInputs("extract", {"count": len(evidence)}, {"evidence": evidence})
            case Normalize():
                return _normalize(task, folder)
            case Rate():
                _write(folder / "patterns.jsonl", ({"pattern": name} for name in task.patterns))
                variables = {"count": len(task.patterns), "head": history.head.number}
                return TaskInputs("score", variables, {"patterns": task.patterns})
            case Explore():
                return self._explore(task, history)

    def _diagnose(self, task: Diagnose, history: History, folder: Path) -> TaskInputs:
        evidence = self._rollouts(history, folder, task.evidence)
        variables = {
            "parent": task.parent.number,
            "count": len(evidence),
            "pattern": task.pattern and self.access.pattern(task.pattern),
            "aim": task.aim,
            "patch_types": {name: PATCH_TYPES[name][1] for name in task.patch_types},
        }
        request = {"patch_types": task.patch_types, "evidence": evidence}
        return TaskInputs("diagnose", variables, request)

    def _reflect(self, task: Reflect, history: History, folder: Path) -> TaskInputs:
        sides = ["before"] * len(task.before) + ["after"] * len(task.after)
        evidence = self._rollouts(history, folder, task.before + task.after, sides)
        dev = {"dev_before": history.dev.get(task.parent.number), "dev_after": task.child.dev}
        means = {name: {"mean": s.mean, "cases": s.cases} for name, s in dev.items() if s}
        _write(folder / "change.json", [describe(task.child, self.access) | means])
        (folder / "change.diff").write_bytes(self.access.diff(task.parent.tree, task.child.tree))
        count, verdict = len(evidence), task.child.verdict
        variables = {"parent": task.parent.number, "verdict": verdict, "count": count}
        return TaskInputs("reflect", variables, {"evidence": evidence})

    def _explore(self, task: Explore, history: History) -> TaskInputs:
        # Not minutes: they differ after a resume.
        limits = {name: getattr(history.budget, name) for name in Budget.__struct_fields__}
        left = [
            f"{limit - getattr(history.spend, name):,.0f} of {limit:,.0f} {name}"
            for name, limit in limits.items()
            if limit and name != "minutes"
        ]
        variables = {
            "unseen": task.unseen,
            "train": len(self.cases.ids["train"]),
            "patterns": len(history.patterns),
            "left": ", ".join(left) or "limited by time alone",
        }
        return TaskInputs("explore", variables)

    def _rollouts(
        self, history: History, folder: Path, rollouts: Sequence[Rollout], sides: Sequence[str] = ()
    ) -> list[ShownRollout]:
        """Write each shown rollout under its index in `rollouts`, by which replies refer to it."""
        evidence, index = [], []
        numbers = {each.tree: each.number for each in reversed(history.candidates)}
        scores: dict[str, list[dict[str, float | None]]] = {r.case: [] for r in rollouts}
        for past in history.rollouts:
            if past.case in scores and past.score is not None:
                scores[past.case].append({"candidate": numbers.get(past.tree), "score": past.score})
        for number, rollout in enumerate(rollouts):
            if rollout.score is not None and self.access.shows(rollout.case):
                case, candidate = self.cases[rollout.case], numbers.get(rollout.tree)
                trace = self._copy_files(folder / str(number), rollout)
                latest = scores[case.id][-LATEST_SCORES:]
                facts = rollout.score, rollout.feedback, str(trace), candidate, latest
                evidence.append(ShownRollout(case.id, case.input, case.expected, *facts))
                _write(folder / str(number) / "case.json", evidence[-1:])
                line = {"number": number, "case": case.id, "score": rollout.score}
                line |= {"candidate": candidate}
                line |= {"side": sides[number]} if sides else {}
                line |= {"usage": rollout.usage, "folder": str(folder / str(number))}
                index.append(line)
        _write(folder / "index.jsonl", index)
        return evidence

    def _copy_files(self, folder: Path, rollout: Rollout) -> Path:
        case, trace = self.cases[rollout.case], folder / "trace"
        trace.mkdir(parents=True)
        self.traces.copy(rollout.key, trace)
        if case.files:
            shutil.copytree(case.files, folder / "files", symlinks=True)
        return trace


def _normalize(task: Normalize, folder: Path) -> TaskInputs:
    symptoms = [
        {"number": number, "symptom": symptom.symptom, "cause": symptom.cause}
        for number, symptom in enumerate(task.symptoms)
    ]
    _write(folder / "symptoms.jsonl", symptoms)
    _write(folder / "known.jsonl", ({"pattern": name} for name in task.known))
    return TaskInputs(
        "normalize", {"count": len(symptoms)}, {"symptoms": symptoms, "known": task.known}
    )


def _write(path: Path, lines: Iterable[object]) -> None:
    path.write_bytes(msgspec.json.Encoder().encode_lines(lines))
