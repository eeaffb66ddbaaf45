"""A broken set-up never counts for or against a harness."""

from tests.support.toy import Toy

EXPIRED = """[ ! -e {flag} ] ||
{{ echo "401 req_$(LC_ALL=C tr -dc a-z </dev/urandom | head -c 12)" >&2; exit 1; }}"""


def test_a_key_that_expires_during_a_session_does_not_reject_its_patch(tmp_path):
    flag = tmp_path / "expired"
    expire = f"if request['kind'] == 'diagnose': open('{flag}', 'w')"
    toy = Toy.make(tmp_path, agent=EXPIRED.format(flag=flag), optimizer=expire)

    stopped = toy.saddler("iterate", "--new", "--iterations", 1, code=3).stderr

    assert "401" in stopped and "Leave out `--new`" in stopped
    flag.unlink()
    assert toy.json("iterate")["kept"] == [1]
    assert toy.paid("session") == ["session 1"]


def test_zeros_from_an_expired_key_never_make_a_gain(tmp_path):
    flag = tmp_path / "expired"
    toy = Toy.make(tmp_path, agent=EXPIRED.format(flag=flag), sizes=(3, 3, 12))
    toy.commit({"prompt.md": "know ants\nknow bees\n"})
    toy.saddler("iterate", "--iterations", 1)
    flag.touch()
    assert "401" in toy.saddler("test", code=2).stderr
    flag.unlink()
    assert round(toy.json("test", code=None)["seed_score"], 2) == 0.67


def test_a_patch_that_crashes_everywhere_is_rejected_after_one_control(tmp_path):
    breaks = """if request['kind'] == 'diagnose':
    open('tool.txt', 'a').write('BOOM'); reply(title='Go', diagnosis='', patch_type='tool-fix')"""
    toy = Toy.make(tmp_path, agent="grep -q BOOM tool.txt && exit 1", optimizer=breaks)
    stages = toy.json("iterate", "--iterations", 1)["stages"]
    assert [row["spend"]["rollouts"] for row in stages if row["stage"] == "control"] == [1]
    assert toy.json("log")[1]["verdict"] == "rejected"


def test_crashes_on_the_first_cases_alone_are_the_harnesss_own(tmp_path):
    crash = '[ "$number" = 111 ] || { echo boom >&2; exit 1; }'
    toy = Toy.make(tmp_path, agent=crash, sizes=(1, 12, 1), run={"jobs": 1})
    assert [case["score"] for case in toy.json("eval")["cases"]] == [0] * 12
