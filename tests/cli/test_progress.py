import subprocess

from tests.support.toy import Toy


def test_progress_names_each_declined_patch_and_a_failing_kind_once(tmp_path):
    script = "raise SystemExit(request['kind'] != 'diagnose')"
    toy = Toy.make(tmp_path, optimizer=script, search={"preset": "default"})
    shown = toy.saddler("iterate", "--iterations", "2").stderr
    assert shown.count("The optimizer offered no patch.") == 2
    assert shown.count("A rule stands in where `extract` fails") == 1


def test_a_new_run_that_ends_before_its_first_rollout_is_begun_again_the_same_way(tmp_path):
    toy = Toy.make(tmp_path, agent=f"kill -INT $(cat {tmp_path}/pid); sleep 30", run={"jobs": 1})
    script = f"echo $$ >{tmp_path}/pid; exec git-saddler iterate --new"
    done = subprocess.run(["sh", "-c", script], cwd=toy.path, capture_output=True, text=True)
    assert done.returncode == 130
    assert "Repeat the command" in done.stderr
