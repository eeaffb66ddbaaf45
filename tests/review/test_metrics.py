"""Named metrics: where they come from, what a new one costs, and their gate."""

import json
import random
from collections import Counter

import pytest

from saddler_git.commands.eval import EvalOptions, evaluate
from saddler_git.engine.progress import Progress
from saddler_git.engine.store import RunStore
from saddler_git.review.formats import summary_lines
from saddler_git.review.gates import AcceptOptions, review
from saddler_git.rollouts.results import parse_result
from saddler_git.stats.metric_test import decide_metric
from tests.support.toy import Toy

REPORTS = """steps=$(sed -n 's/^steps //p' tool.txt)
echo "{\\"score\\": 1, \\"metrics\\": {\\"steps\\": ${steps:-null}, \\"tone\\": 9}}" \\
    > $SADDLER_OUT/result.json; exit"""


def evaluated(toy):
    return evaluate(RunStore.find(toy.path / "saddler.yaml"), EvalOptions(), Progress())


def judge(log, score, metrics=()):
    result = json.dumps({"score": score, "metrics": dict(metrics)})
    return {"command": f"echo {score} >> {log}; echo '{result}'"}


def test_only_finite_numbers_are_metrics(caplog):
    given = '{"a": 2, "ok": true, "none": null, "b": "3", "c": NaN, "d": 1e999, "e\\u001b": -1}'
    outcome = parse_result(f'{{"score": 1, "metrics": {given}}}'.encode(), "This file")
    assert outcome.metrics == {"a": 2, "ok": 1, "e\N{REPLACEMENT CHARACTER}": -1}
    assert caplog.text.count("This file has metrics that are no finite numbers") == 1


def test_a_new_metric_asks_only_its_own_judge(tmp_path):
    log = tmp_path / "judges"
    run = {"judge": judge(log, 0.5, {"facts": 2, "tone": 8})}
    toy = Toy.make(tmp_path, agent=REPORTS, sizes=(1, 2, 1), run=run)
    toy.commit({"tool.txt": "steps 3"})
    assert evaluated(toy).metrics == {"steps": 3, "facts": 2, "tone": 8}

    def with_metrics(**metrics):
        toy.configure(run=toy.settings["run"] | {"metrics": metrics})
        result = evaluated(toy)
        assert result.score == 0.5
        return result.metrics

    tone, brief = judge(log, 0.25), judge(log, 1)
    assert with_metrics(tone=tone) == {"steps": 3, "facts": 2, "tone": 0.25}
    assert with_metrics(tone=tone, brief=brief)["brief"] == 1
    assert "brief" not in with_metrics(tone=tone)
    assert with_metrics(tone=tone, brief=brief)["brief"] == 1
    assert "tone" not in with_metrics(tone={"command": "echo nonsense"})
    assert log.read_text().split() == ["0.5", "0.5", "0.25", "0.25", "1", "1"]
    assert len(toy.paid()) == 2


@pytest.mark.parametrize(
    ("limit", "after", "status", "reason"),
    [
        ({"no_rise": True}, "steps 4000", "failed", "A rise is shown in `steps`."),
        ({"no_drop": True, "max": 4000}, "steps 4000", "passed", "4,000, which is not above 4000"),
        ({"min": 2500}, "steps 2000", "failed", "2,000, which is below 2500."),
        ({"no_rise": True}, "quiet", "undecided", "reports no metric `steps`"),
    ],
)
def test_the_gate(tmp_path, limit, after, status, reason):
    gates = {"metrics": {"steps": limit}}
    toy = Toy.make(tmp_path, agent=REPORTS, sizes=(3, 1, 1), gates=gates)
    toy.commit({"tool.txt": "steps 3000"})
    toy.commit({"tool.txt": after})
    store = RunStore.find(toy.path / "saddler.yaml")
    result = review(store, AcceptOptions("HEAD~", "HEAD", "no-net-loss"), Progress())
    (gate,) = (gate for gate in result.gates if gate.name == "metrics")
    assert gate.status == status and reason in gate.reason
    assert (result.verdict == "accepted") == (status == "passed")
    assert any(line.startswith("Metric steps: 3,000 -> ") for line in summary_lines(result))


def verdicts(factor, worlds):
    """A long-tailed metric, such as a latency, on 30 cases of different sizes."""

    def verdict(dice):
        sizes, drawn = {str(case): dice.uniform(10, 100) for case in range(30)}, {}

        def pair(case, number):
            values = (sizes[case] * side * dice.lognormvariate(0, 0.5) for side in (1, factor))
            return drawn.setdefault((case, number), tuple(values))

        first = {case: pair(case, 0) for case in sizes}
        decision = decide_metric(first, lambda ids: [pair(*i) for i in ids], -1, 0.05, 90, False)
        return decision.rule.verdict

    return Counter(verdict(random.Random(seed)) for seed in range(worlds))


def test_noise_rarely_fails_the_gate_and_a_real_rise_rarely_passes():
    same, higher = verdicts(1, 200), verdicts(1.6, 40)
    assert same["rejected"] <= 10 and same["accepted"] >= 180
    assert higher["accepted"] <= 2 and higher["rejected"] > 20
