from saddler_git.cli.render.graph import graph_rows
from saddler_git.model.candidates import Candidate
from tests.support.toy import Toy


def test_the_graph_shows_branches_rejections_and_merges():
    shape = [(), (0,), (0,), (0,), (2,), (4, 3), (5,)]
    candidates = [
        Candidate(
            number=number,
            parents=parents,
            tree="",
            operation="patch",
            verdict="rejected" if number == 1 else "accepted",
            title="",
        )
        for number, parents in enumerate(shape)
    ]
    assert list(graph_rows(candidates)) == ["●", "├─✗", "├─●", "● │", "│ ●", "●─╯", "●"]


def test_model_text_stays_text_in_every_view(tmp_path, monkeypatch):
    hostile = "[bold]x[/] \\x1b]0;owned\\x07 :smile:"
    script = f"""if request['kind'] == 'reflect': reply(lessons=[dict(text='{hostile}')])
if request['kind'] == 'diagnose':
    open('tool.txt', 'a').write('know ants\\nknow bees\\nknow cats\\n{hostile}\\n')
    reply(title='{hostile}', diagnosis='{hostile}', patch_type='tool-fix')"""
    toy = Toy.make(tmp_path, optimizer=script)
    toy.commit({"train.jsonl": "".join(f'{{"input": "ants \\u001b[{n}J"}}\n' for n in range(3))})
    for command in ("iterate", "status", "log", "show", "lessons"):
        done = toy.saddler(command)
        assert "[bold]x[/]" in done.stdout and ":smile:" in done.stdout
        assert "\x1b" not in done.stdout + done.stderr

    assert "ants \N{REPLACEMENT CHARACTER}[2J" in toy.saddler("show").stdout
    shown = toy.json("show", "saddler/run-1/best")
    assert shown["parents"] == [toy.git("rev-parse", "HEAD")]
    assert [case["flip"] for case in shown["cases"]] == ["fixed"] * 3
    assert "+know ants" in shown["diff"]
    assert "no candidate 9" in toy.saddler("show", 9, code=2).stderr

    monkeypatch.setenv("PYTHONIOENCODING", "ascii")
    assert toy.saddler("log").stdout.startswith("? 0")
