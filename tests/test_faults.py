"""Faults that users of other tools met, each as a user would meet it here.

Those of kills, budgets, outages and a crashing optimizer are in tests/engine.
"""

import json
import os
import subprocess

from tests.support.runner import need_sandbox
from tests.support.toy import Toy

RESULT = '> "$SADDLER_OUT/result.json"'


def lines(*cases):
    return "".join(json.dumps(case) + "\n" for case in cases)


def scores(toy, *args):
    return [case["score"] for case in toy.json("eval", *args)["cases"]]


def test_cases_without_ids_never_borrow_the_scores_of_another_file(tmp_path):
    toy = Toy.make(tmp_path)
    toy.commit(
        {
            "prompt.md": "know ants\n",
            "train.jsonl": lines({"input": "ants 1"}, {"input": "ants 2"}),
            "dev.jsonl": lines({"input": "bees 1"}, {"input": "bees 2"}),
        }
    )
    assert scores(toy, "--split", "train") == [1, 1]
    assert scores(toy, "--split", "dev") == [0, 0]


def test_a_background_process_is_ended_and_not_waited_for(tmp_path):
    nap = f"sleep 999.{os.getpid()}"
    run = {"command": f"{nap} & echo ok", "judge": "exact"}
    toy = Toy.make(tmp_path, run=run)
    toy.write(
        {f"{s}.jsonl": lines({"input": s, "expected": "ok"}) for s in ("train", "dev", "test")}
    )
    assert scores(toy) == [1]
    assert nap not in subprocess.check_output(["ps", "-A", "-o", "args"], text=True)


def test_a_boolean_score_is_invalid_and_a_hang_after_a_score_is_zero(tmp_path):
    agent = f"""case $topic in
        bees) echo '{{"score": true}}' {RESULT}; exit;;
        cats) echo '{{"score": 1}}' {RESULT}; sleep 999;;
    esac"""
    toy = Toy.make(tmp_path, agent=agent, sizes=(1, 3, 1), run={"timeout": 2})
    toy.commit({"prompt.md": "know ants\n"})
    assert scores(toy) == [1, None, 0]


def test_a_child_that_dodges_its_hardest_dev_cases_does_not_become_best(tmp_path):
    agent = '[ "$number" = hard ] && grep -q ants tool.txt prompt.md && exit 125'
    toy = Toy.make(tmp_path, agent=agent, sizes=(1, 0, 1), run={"retries": 0})
    dev = ["bees 1", "cats hard", "bees 2", "dogs hard", "bees 3", "eels hard"]
    toy.commit({"prompt.md": "know bees\n", "dev.jsonl": lines(*({"input": q} for q in dev))})

    result = toy.json("iterate", "--iterations", 1)

    assert sum(" hard " in line for line in toy.paid()) == 3 + 3
    assert result["best"] == result["seed"]


def test_a_number_is_judged_whole(tmp_path):
    toy = Toy.make(tmp_path, sizes=(0, 0, 0), run={"command": "cat", "judge": "number"})
    said = {"train": ["1"], "dev": ["25", "-5", "(5)!"], "test": ["2"]}
    for split, outputs in said.items():
        toy.write({f"{split}.jsonl": lines(*({"input": o, "expected": 5} for o in outputs))})
    assert scores(toy) == [0, 0, 1]


def test_a_spreadsheets_csv_is_read_and_a_row_with_a_stray_comma_is_refused(tmp_path):
    cases = {"train": "train.csv", "dev": "dev.csv"}
    toy = Toy.make(tmp_path, cases=cases, run={"command": "cat", "judge": "exact"})
    header = "\ufeffinput,expected\n"
    toy.write({"train.csv": f"{header}a,a\n", "dev.csv": f"{header}b,b\n"})
    assert scores(toy) == [1]
    toy.write({"dev.csv": f"{header}b,b\nTotal?,1,200\n"})
    assert "dev.csv:3" in toy.saddler("eval", code=2).stderr


def test_a_cache_under_home_is_avoided_or_reported(tmp_path):
    asked = tmp_path / "asked"
    reply = '"$HOME/reply"'
    agent = f"""[ -e {reply} ] || echo "$SADDLER_REPEAT" | tee -a {asked} > {reply}
    cat {reply}"""
    toy = Toy.make(tmp_path, agent=agent, sizes=(1, 1, 1), run={"repetitions": 21, "jobs": 1})
    warned = "caches replies" in toy.saddler("eval").stderr
    assert warned or len(asked.read_text().split()) == 21


def test_luck_and_comments_are_no_gain(tmp_path):
    coin = f"""toss=$(echo "$number $SADDLER_REPEAT" | cat - prompt.md tool.txt | git hash-object --stdin)
    case $toss in [0-7]*) score=1;; *) score=0;; esac
    echo "{{\\"score\\": $score}}" {RESULT}; exit"""  # noqa: E501
    comment = """if request['kind'] == 'diagnose':
    kind = 'tool-fix' if 'tool-fix' in request['patch_types'] else 'prompt-rule'
    open('tool.txt' if kind == 'tool-fix' else 'prompt.md', 'a').write(f"# {request['iteration']}")
    reply(title='Comment', diagnosis='', patch_type=kind)"""
    toy = Toy.make(tmp_path, agent=coin, optimizer=comment, sizes=(6, 3, 12))
    searched = toy.json("iterate", "--iterations", 3, "--random-seed", 2)
    assert searched["best"] != searched["seed"], "luck should have fooled this search"

    result = toy.json("test", code=None)

    assert (result["cases"], result["improved"]) == (12, False)


def test_a_table_of_answers_is_refused_before_any_rollout(tmp_path):
    table = f"""if request['kind'] == 'diagnose':
    open('{tmp_path}/prompt', 'w').write(request['prompt'])
    json.dump({{e['input']: e['expected'] for e in request['evidence']}}, open('tool.txt', 'w'))
    reply(title='Look it up', diagnosis='', patch_type='tool-fix')"""
    toy = Toy.make(tmp_path, optimizer=table, sizes=(0, 1, 1))
    sums = ({"input": f"What is {n} times 37?", "expected": n * 37} for n in (412, 518, 623))
    toy.commit({"train.jsonl": lines(*sums)})

    result = toy.json("iterate", "--iterations", 2)

    assert (result["iterations"], result["candidates"], len(toy.paid())) == (2, 0, 1 + 3)
    assert "tool.txt copies" in (tmp_path / "prompt").read_text()


def test_under_a_judge_the_agents_own_score_is_ignored(tmp_path):
    toy = Toy.make(tmp_path, run={"judge": "exact"})
    toy.write(
        {f"{s}.jsonl": lines({"input": s, "expected": "5"}) for s in ("train", "dev", "test")}
    )
    toy.commit({"agent.sh": f"""echo '{{"score": 1}}' {RESULT}; echo 4"""})
    assert scores(toy) == [0]


def test_the_sandbox_denies_the_case_file_by_its_full_path(tmp_path):
    need_sandbox()
    run = {"command": f"grep -o sesame {tmp_path}/toy/dev.jsonl || echo denied", "judge": "exact"}
    toy = Toy.make(tmp_path, run=run, sandbox="strict")
    answers = {"train": "denied", "dev": "sesame", "test": "unused"}
    toy.commit({f"{s}.jsonl": lines({"input": s, "expected": a}) for s, a in answers.items()})
    assert scores(toy) == [0]
    assert scores(toy, "--split", "train") == [1]
