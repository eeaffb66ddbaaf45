"""One run in which the agent and the optimizer give keys away by every route they have."""

import subprocess

from saddler_git.engine.masking import masked
from saddler_git.model.steps import Session
from saddler_git.process.secrets import Secrets
from tests.support.team import add_origin
from tests.support.toy import Toy

KEYS = {name: f"{name}-7Qw3{name[::-1]}9Zx" for name in ("reply", "patch", "name", "bare", "cut")}
AGENT = """
if [ "$number" = 00 ]; then
  echo "$NAME_KEY" > "$SADDLER_OUT/$NAME_KEY.log"
  echo "${OPENAI_API_KEYS#*,} ${AUTHORIZATION#* }" >&2
  [ -e "$HOME/cut" ] || { touch "$HOME/cut"; {
    yes | head -c 4194292; echo "$CUT_KEY"; yes | head -c 4200000; } > "$SADDLER_OUT/long"; }
fi
"""
OPTIMIZER = """
if request["kind"] == "diagnose":
    first = request["iteration"] == 1
    assert first or "holds the value of PATCH_KEY" in request["prompt"]
    open("tool.txt", "a").write("know ants\\nknow bees\\nknow cats\\n")
    open("tool.txt", "a").write(os.environ["PATCH_KEY"] * first)
    key = os.environ["OPENAI_API_KEYS"].split(",")[1]
    reply(title=f"Use {key}", diagnosis=f"I saw {key}.", patch_type="tool-fix")
"""


def test_no_key_reaches_the_journal_a_ref_the_report_the_export_or_the_request(
    tmp_path, monkeypatch
):
    env = {f"{name.upper()}_KEY": KEYS[name] for name in ("patch", "name", "cut")}
    env |= {"OPENAI_API_KEYS": f"another-1,{KEYS['reply']}"}
    env |= {"AUTHORIZATION": f"Bearer {KEYS['bare']}"}
    for name, value in env.items():
        monkeypatch.setenv(name, value)
    toy = Toy.make(tmp_path, agent=AGENT, optimizer=OPTIMIZER, sizes=(3, 3, 1))
    origin = add_origin(toy)

    toy.saddler("iterate", "--iterations", 2)
    toy.saddler("push", "--traces", "--allow-secrets")
    toy.saddler("report", tmp_path / "out.html")
    toy.saddler("export", tmp_path / "out")
    request = toy.saddler("pr", "--no-push", "--rollouts", 12, code=None).stdout

    def objects(repo):
        command = "git rev-list --objects --all --no-object-names | git cat-file --batch"
        return subprocess.check_output(command, shell=True, cwd=repo.path)

    places = {
        "journal": (toy.path / ".git/saddler/run-1/journal.jsonl").read_bytes(),
        "refs here": objects(toy),
        "refs there": objects(origin),
        "report": (tmp_path / "out.html").read_bytes(),
        "export": b"".join(path.read_bytes() for path in (tmp_path / "out").rglob("*.*")),
        "request": request.encode(),
    }
    leaks = [(k, at) for k in KEYS for at, data in places.items() if KEYS[k][:10].encode() in data]
    assert not leaks, str(leaks)
    assert all(b"masked OPENAI" in data for data in places.values())
    assert b"[masked NAME_KEY].log" in places["refs there"]
    assert b"bytes left out]" in places["refs there"]
    assert toy.known("saddler/run-1/best") == {"ants", "bees", "cats"}


def test_a_case_id_in_a_reply_stays_whole_though_it_looks_like_a_key():
    case = "sk-learn-pipeline-task-0001"
    reply = {"cases": [case], "lessons": [{"text": f"sk-{'x1' * 20}"}]}
    session = Session(key="k", kind="reflect", status="answered", reply=reply)
    stored = masked(session, Secrets({}), {case})
    assert stored.reply == {"cases": [case], "lessons": [{"text": "[masked]"}]}
