import csv
import json

import pytest

from tests.support.team import add_origin, clone, toy_run
from tests.support.toy import TOPICS

BEST = "saddler/run-1/best"
REFUSED_THEN_INTERRUPTED = """
if request["kind"] == "reflect":
    os.kill(int(open("{git}/saddler/run-1/lock").read()), 2)
    __import__("time").sleep(60)
elif request["kind"] == "diagnose" and "stray.txt" not in request["prompt"]:
    open("stray.txt", "w").write("refused")
"""


@pytest.fixture
def toy(tmp_path_factory, tmp_path):
    return toy_run(tmp_path_factory, tmp_path)


@pytest.fixture
def origin(toy):
    return add_origin(toy)


def refs(repo, *patterns):
    return repo.git("for-each-ref", *patterns)


def test_a_colleague_reads_and_continues_the_run_and_best_moves_both_ways(toy, origin):
    toy.saddler("push")
    assert "traces" not in refs(origin) and "notes" not in refs(origin)
    colleague = clone(origin)
    colleague.git("config", "fetch.prune", "true")
    before = colleague.checkout()
    assert "has run-1" in colleague.saddler("iterate", code=2).stderr and not toy.paid()

    colleague.saddler("fetch")

    assert colleague.checkout() == before
    assert colleague.json("log") == toy.json("log")
    for repo in (toy, colleague):
        assert "Saddler-Dev: run-1 0.000" in repo.git("notes", "--ref=saddler", "show", "main")
    colleague.saddler("iterate", "--iterations", 4)
    assert len(toy.paid("session")) == 1
    colleague.saddler("push")
    assert "gone further" in toy.saddler("push", code=1).stderr
    toy.saddler("fetch")
    assert toy.known(BEST) == set(TOPICS)

    toy.saddler("rollback", 1)
    toy.saddler("push")
    colleague.saddler("fetch")
    first = toy.git("rev-parse", "refs/saddler/run-1/candidates/1")
    assert origin.git("rev-parse", BEST) == colleague.git("rev-parse", BEST) == first
    assert not refs(colleague, "refs/saddler-transfer")


def test_pruning_cannot_delete_a_run_that_was_never_pushed(toy, origin):
    toy.git("config", "fetch.prune", "true")
    before = refs(toy)
    assert "has no run" in toy.saddler("fetch").stdout
    assert refs(toy) == before


def test_a_diverged_run_is_refused_both_ways_and_kept_under_another_name(toy, origin):
    toy.saddler("push")
    colleague = clone(origin)
    colleague.saddler("fetch")
    colleague.saddler("rollback", 0)
    colleague.saddler("push")
    toy.saddler("rollback", 1)
    before = refs(toy), refs(origin)

    for command in ("push", "fetch"):
        assert "diverged" in toy.saddler(command, code=1).stderr
    assert (refs(toy), refs(origin)) == before

    assert "now mean theirs" in toy.saddler("fetch", "--as", "theirs").stdout
    assert toy.git("rev-parse", "saddler/theirs/best") == toy.git("rev-parse", "main")
    assert toy.git("rev-parse", BEST) == toy.git("rev-parse", "HEAD")
    assert [each["run"] for each in toy.json("fetch")] == ["theirs"]
    toy.saddler("push", "--run", "run-1", "--as", "mine")
    assert origin.git("rev-parse", "saddler/mine/best") == toy.git("rev-parse", BEST)


def test_another_run_under_the_same_name_is_refused(toy, origin):
    colleague = clone(origin)
    colleague.saddler("iterate", "--rollouts", 3)
    toy.git("push", "-q", "origin", BEST)
    assert "another run" in colleague.saddler("push", code=1).stderr
    toy.saddler("push")
    before = refs(colleague)
    assert "another run" in colleague.saddler("fetch", code=1).stderr
    assert refs(colleague) == before


def test_a_push_that_is_refused_in_part_sends_nothing(toy, origin):
    hook = origin.path / "hooks" / "update"
    hook.write_text('#!/bin/sh\ncase $1 in */best) echo "best is locked"; exit 1; esac\n')
    hook.chmod(0o755)
    assert "best is locked" in toy.saddler("push", code=3).stderr
    assert "saddler" not in refs(origin)
    assert "Cannot read ../nowhere" in toy.saddler("push", "../nowhere", code=3).stderr
    assert "Name one of origin" in toy.saddler("push", "orign", code=2).stderr


def test_traces_go_on_request_masked_and_a_secret_in_the_journal_stops_the_push(
    toy, origin, monkeypatch
):
    traces = "refs/saddler/run-1/traces"
    assert toy.git("grep", "-l", "lost on ants", traces)
    monkeypatch.setenv("LATE_API_KEY", "lost on ants")

    refused = toy.saddler("push", "--traces", code=1).stderr
    assert "journal holds the value of LATE_API_KEY" in refused and "lost on" not in refused
    assert "saddler" not in refs(origin)

    sent = toy.json("push", "--traces", "--allow-secrets")
    colleague = clone(origin)
    assert colleague.json("fetch", "--traces")[0]["traces"] == sent["traces"] > 0
    everything = colleague.git("log", "-p", traces)
    assert "[masked LATE_API_KEY]" in everything and "lost on ants" not in everything
    assert colleague.json("push", "--traces")["traces"] == 0


def test_a_paid_patch_travels_with_its_open_round_and_a_refused_one_stays(toy, origin):
    toy.script_optimizer(REFUSED_THEN_INTERRUPTED.format(git=toy.path / ".git"))
    toy.saddler("iterate", "--iterations", 5, code=130)
    toy.script_optimizer("")
    assert len(toy.paid("session")) == 2

    toy.saddler("push")

    assert len(refs(origin, "refs/saddler/run-1/pending").splitlines()) == 1
    assert "stray.txt" not in origin.git("rev-list", "--objects", "--all")
    colleague = clone(origin)
    colleague.saddler("fetch")
    colleague.saddler("iterate")
    assert (len(toy.paid("session")), colleague.known(BEST)) == (2, set(TOPICS))
    colleague.saddler("push")
    assert not refs(origin, "refs/saddler/run-1/pending")


def test_a_bundle_takes_a_run_to_a_clone_and_replaces_no_other_file(toy, origin, tmp_path):
    (file := tmp_path / "run.bundle").write_text("mine")
    assert "is not a bundle" in toy.saddler("push", file, code=2).stderr
    file.unlink()
    toy.saddler("push", "../run.bundle", "--as", "sent")
    colleague = clone(origin)
    colleague.git("bundle", "verify", str(file))
    colleague.write({"inner/file": ""})
    colleague.saddler("fetch", "../../run.bundle", cwd="inner")
    assert colleague.git("rev-parse", "saddler/sent/best") == toy.git("rev-parse", BEST)


def test_export_writes_the_run_as_files_and_keeps_text_as_text(toy, tmp_path):
    journal, out = toy.path / ".git/saddler/run-1/journal.jsonl", tmp_path / "out"
    rollout = next(line for line in journal.read_text().splitlines() if '"feedback"' in line)
    with journal.open("a") as file:
        print(
            json.dumps(json.loads(rollout) | {"case": "=1+1", "feedback": "a,\x1b\nb"}), file=file
        )

    manifest = toy.json("export", out)

    assert all((out / name).is_file() for name in manifest["files"])
    assert (out / "events.jsonl").read_bytes() == journal.read_bytes()
    dag, result = (json.loads((out / f"{n}.json").read_text()) for n in ("evolution_dag", "result"))
    assert dag["edges"] == [{"from": 0, "to": 1}, {"from": 1, "to": 2}]
    assert result["best"] == dag["nodes"][2]["commit"] == toy.git("rev-parse", BEST)
    with (out / "rollouts.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    assert len(rows) == result["rollouts"]
    assert (rows[-1]["case"], rows[-1]["feedback"]) == ("'=1+1", "a,\ufffd\nb")
    toy.git("apply", "--cached", str(out / "patches/1.diff"), str(out / "patches/2.diff"))
    assert toy.git("write-tree") == toy.tree(BEST)
    toy.saddler("export", out)
    assert "holds other files" in toy.saddler("export", ".", code=2).stderr
