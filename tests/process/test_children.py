import os
import signal
import subprocess
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import pytest

from saddler_git.model.errors import Unfinished
from saddler_git.process.children import Cancelled, Children
from saddler_git.process.forkserver import Forkserver
from saddler_git.process.sandbox import Sandbox
from saddler_git.process.scratch import Scratch, scratch_root
from saddler_git.process.supervisor import KEPT_BYTES
from tests.support.runner import eventually, need_sandbox, running

numbers = count()

OWNER = """
import os, subprocess, sys
from pathlib import Path
from saddler_git.process.children import Children
from saddler_git.process.sandbox import Sandbox
mode, how, script = sys.argv[1], sys.argv[2], os.environ["SCRIPT"]
children, null = Children(adopt=mode != "marked"), Path(os.devnull)
sandbox = Sandbox() if mode == "sandboxed" else None
if how == "run":
    children.run(script, cwd=Path("/"), env=os.environ, stdout=null, stderr=null, sandbox=sandbox)
subprocess.run(children.wrap(["sh", "-c", script]))
"""


@pytest.fixture
def nap():
    """A command that no other test runs."""
    return f"sleep 999.{os.getpid()}{next(numbers):03}"


def escaping(nap):
    """Starts `nap` twice, once as an orphan in a session of its own."""
    detach = "import subprocess, sys; subprocess.Popen(sys.argv[1:], start_new_session=True)"
    return f"{nap} & {sys.executable} -IS -c '{detach}' {nap}"


@pytest.fixture(params=["adopted", "marked", "sandboxed"])
def mode(request):
    if request.param == "sandboxed":
        need_sandbox()
    return request.param


@pytest.fixture
def children(mode):
    children = Children(adopt=mode != "marked")
    yield children
    children.close()


@pytest.fixture
def sandbox(mode):
    return Sandbox() if mode == "sandboxed" else None


@pytest.fixture
def run(children, sandbox, tmp_path):
    def run(command, **more):
        streams = {"stdout": tmp_path / "out", "stderr": tmp_path / "err"}
        given = {"cwd": tmp_path, "env": os.environ, "sandbox": sandbox} | streams | more
        return children.run(command, **given)

    return run


def test_streams_folder_environment_and_code(run, tmp_path):
    (tmp_path / "in").write_text("in\n")
    env = {"PATH": os.environ["PATH"], "A": "é"}
    ended = run("cat; pwd; echo $A$HOME >&2; exit 1", stdin=tmp_path / "in", env=env)
    assert (ended.code, ended.timed_out) == (1, False)
    assert (tmp_path / "out").read_text() == f"in\n{tmp_path}\n"
    assert (tmp_path / "err").read_text() == "é\n"


def test_a_missing_program_is_127_and_a_signal_is_128_and_more(run, tmp_path):
    assert run(["no-such-program"]).code == 127
    assert "no-such-program" in (tmp_path / "err").read_text()
    assert run("kill -PIPE $$").code == 128 + signal.SIGPIPE


def test_background_processes_neither_delay_nor_outlive_a_command(run, nap, tmp_path):
    assert run(f"{escaping(nap)}; echo ok").code == 0
    assert (tmp_path / "out").read_text() == "ok\n"
    assert not running(nap)


def test_a_time_out_ends_everything(run, nap):
    assert run(f"{escaping(nap)}; wait", timeout=0.3).timed_out
    assert not running(nap)


def test_close_lets_a_command_clean_up_first(run, children, nap, tmp_path):
    with ThreadPoolExecutor() as pool:
        call = pool.submit(run, f"trap 'sleep 0.1; touch clean; exit' TERM; {escaping(nap)}; wait")
        eventually(lambda: running(nap).count(nap) == 2)
        children.close()
        assert (tmp_path / "clean").exists()
        assert not running(nap)
        assert isinstance(call.exception(), Cancelled)
    with pytest.raises(Cancelled):
        run("true")


@pytest.mark.parametrize("mode", ["marked"])
def test_a_program_whose_environment_is_hidden_may_clean_up_too(run, children, nap, tmp_path):
    """macOS hides the environment of its own programs, so the mark cannot be seen there."""
    script = f"trap 'touch clean; exit' TERM; {nap} & wait"
    with ThreadPoolExecutor() as pool:
        pool.submit(run, ["env", "-i", "/bin/sh", "-c", script])
        eventually(lambda: nap in running(nap))
        children.close()
    assert (tmp_path / "clean").exists()


def test_those_who_share_a_forkserver_stop_one_by_one(tmp_path):
    forkserver = Forkserver()
    first, second = Children(forkserver), Children(forkserver)
    given = {"cwd": tmp_path, "env": {}, "stdout": tmp_path / "out", "stderr": tmp_path / "out"}
    assert first.run("exit 3", **given).code == 3
    first.close()
    assert second.run("exit 4", **given).code == 4
    second.close()
    forkserver.close()


@pytest.mark.parametrize("mode", ["adopted"])
def test_a_command_that_ignores_sigterm_is_killed(run, nap):
    assert run(f"trap '' TERM; {nap}", timeout=0.3).timed_out
    assert not running(nap)


@pytest.mark.parametrize(
    ("mode", "how"),
    [("adopted", "run"), ("marked", "run"), ("sandboxed", "run"), ("adopted", "wrap")],
    indirect=["mode"],
)
def test_nothing_survives_a_sigkill_of_the_owner(mode, how, nap):
    env = os.environ | {"SCRIPT": f"{escaping(nap)}; wait"}
    with subprocess.Popen([sys.executable, "-c", OWNER, mode, how], env=env) as owner:
        eventually(lambda: running(nap).count(nap) == 2)
        owner.kill()
    eventually(lambda: not running(nap))
    Scratch().close()
    eventually(lambda: not list(scratch_root().iterdir()))


@pytest.mark.parametrize("mode", ["adopted"])
def test_a_flood_keeps_its_start_and_end_in_flat_memory(run, tmp_path):
    tracemalloc.start()
    run("echo first; head -c 100000000 /dev/zero; echo last")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    kept = (tmp_path / "out").read_bytes()
    assert (kept[:6], kept[-5:]) == (b"first\n", b"last\n")
    assert b"bytes left out]" in kept
    assert len(kept) < 2 * KEPT_BYTES + 100
    assert peak < 1 << 20


@pytest.mark.parametrize("mode", ["adopted"])
def test_a_full_disk_is_not_the_commands_fault(run, nap, tmp_path):
    if not os.path.lexists("/dev/full"):
        pytest.skip("no /dev/full")
    (tmp_path / "out").symlink_to("/dev/full")
    with pytest.raises(Unfinished, match="No space left"):
        run(f"echo words; {nap}")
    assert not running(nap)


@pytest.mark.parametrize("mode", ["adopted"])
def test_a_wrapped_command_talks_over_its_streams(children):
    script = children.script(["sh", "-c"])
    done = subprocess.run([script, "tr a b; exit 4"], input=b"a", capture_output=True)
    assert (done.returncode, done.stdout) == (4, b"b")


@pytest.mark.parametrize("mode", ["adopted"])
@pytest.mark.parametrize("end", ["kill", "close"])
def test_a_wrapped_command_ends_with_its_wrapper_or_its_owner(children, nap, end):
    with subprocess.Popen(children.wrap(["sh", "-c", f"{escaping(nap)}; wait"])) as wrapper:
        eventually(lambda: running(nap).count(nap) == 2)
        wrapper.kill() if end == "kill" else children.close()
    eventually(lambda: not running(nap))
