import json

import pytest

from saddler_git.model.cases import Case
from saddler_git.rollouts import trace


def stored(scheduler):
    files = (path for path in scheduler.trace.rglob("*") if not path.is_dir())
    found = {str(path.relative_to(scheduler.trace)): path.read_bytes() for path in files}
    return found, json.loads(found.pop("saddler.json")).get("notes")


def test_only_regular_files_are_kept_and_no_link_is_followed(scheduler):
    root = scheduler.repo.path
    script = f"""echo out; echo err >&2; cd $SADDLER_OUT; mkdir sub .git; echo deep > sub/a
        echo mine > stdout.txt; echo > .git/config; mkfifo pipe; touch "$(printf 'a\\nb')"
        ln -s {root}/cases.jsonl file; ln -s {root} folder; touch .gitattributes"""
    scheduler.start(script, judge="exit-code")
    scheduler.run()
    files, notes = stored(scheduler)
    assert files == {
        "stdout.txt": b"out\n",
        "stderr.txt": b"err\n",
        "sub/a": b"deep\n",
        "agent-stdout.txt": b"mine\n",
    }
    assert notes["file"] == notes["pipe"] == "left out: not a regular file"


def test_the_out_folder_itself_may_be_a_link(plain, tmp_path):
    (tmp_path / "result.json").write_text('{"score": 1}')
    plain.start(f"rmdir $SADDLER_OUT; ln -s {tmp_path} $SADDLER_OUT")
    assert plain.run().status == "invalid"
    assert stored(plain)[0].keys() == {"stdout.txt", "stderr.txt"}


def test_large_and_many_files_are_capped_with_a_note(plain, monkeypatch):
    monkeypatch.setattr(trace, "FILE_BYTES", 100)
    monkeypatch.setattr(trace, "TRACE_BYTES", 300)
    plain.start("cd $SADDLER_OUT; for f in a b c d; do seq 1000 > $f; done", judge="exit-code")
    plain.run()
    files, notes = stored(plain)
    assert files["a"].startswith(b"1\n2\n") and files["a"].endswith(b"999\n1000\n")
    assert b"[git saddler: 3,793 bytes left out]" in files["a"]
    assert notes["d"] == "left out: the trace is full"


def test_secrets_reach_neither_trace_nor_feedback(plain, monkeypatch):
    monkeypatch.setenv("OUTER_KEY", "first-hush")
    plain.repo.write({".env": "FILE_TOKEN=second-hush\n"})
    script = """. ./.env; echo $OUTER_KEY $FILE_TOKEN $SET_SECRET |
        tee $SADDLER_OUT/log $SADDLER_WORK/file /dev/stderr; exit 1"""
    run = {"link": [".env"], "env": {"SET_SECRET": "${OUTER_KEY}-hush"}}
    runner = plain.start(script, {".gitignore": ".env"}, **run)
    feedback = plain.run().feedback
    assert feedback.endswith("[masked OUTER_KEY] [masked FILE_TOKEN] [masked SET_SECRET]")
    trace.mask_trace(plain.trace, runner.secrets)
    assert len(stored(plain)[0]) == 4
    assert not any(
        b"hush" in path.read_bytes() for path in plain.trace.rglob("*") if path.is_file()
    )


@pytest.mark.parametrize("name", ["../../../victim", "saddler-work/{victim}", "{victim}"])
def test_a_forged_record_cannot_reach_out_of_the_scratch_folder(plain, tmp_path, name):
    (victim := tmp_path / "victim").write_text("kept")
    runner = plain.start("true", judge={"command": """echo '{"score": 1}'"""})
    plain.run()
    record = {"repeat": 0, "exit_code": 0, "removed": [name.format(victim=victim)]}
    (plain.trace / "saddler.json").write_text(json.dumps(record))
    assert runner.rescore(Case(id="a"), plain.trace) is None
    assert victim.read_text() == "kept"
