"""Every bad input gets one clear message and exit code 2, and changes nothing."""

import pytest

from tests.support.repo import Repo
from tests.support.toy import Toy


def set_run(**keys):
    return lambda toy: toy.configure(run=toy.settings["run"] | keys)


FAULTS = {
    "no settings": (lambda toy: (toy.path / "saddler.yaml").unlink(), "git saddler init"),
    "misspelt key": (set_run(timout=3), "timeout"),
    "missing program": (set_run(command="no-such-agent --go"), "no-such-agent"),
    "missing script": (set_run(command="sh nothing.sh"), "nothing.sh"),
    "no score": (set_run(command="true"), "result.json"),
    "no key": (lambda toy: toy.configure(optimizer={}), "ANTHROPIC_API_KEY"),
    "missing optimizer": (
        lambda toy: toy.configure(optimizer={"provider": "command", "command": "no-such-tool"}),
        "no-such-tool",
    ),
    "unknown provider": (lambda toy: toy.configure(optimizer={"provider": "clod"}), "claude"),
    "dirty harness": (lambda toy: toy.write({"prompt.md": "Edited."}), "prompt.md"),
    "empty harness": (lambda toy: toy.configure(harness={"prompt": ["*.rst"]}), "harness"),
    "failing verify": (lambda toy: toy.configure(verify=["echo lint; false"]), "lint"),
    "branch in the way": (lambda toy: toy.git("branch", "saddler"), "git branch -m"),
}


@pytest.mark.parametrize(("spoil", "named"), FAULTS.values(), ids=FAULTS)
def test_iterate_refuses(tmp_path, spoil, named):
    toy = Toy.make(tmp_path)
    spoil(toy)
    before = toy.checkout(), toy.git("for-each-ref")

    done = toy.saddler("iterate", code=2)

    assert named in done.stderr and done.stderr.count("error: ") == 1 and not done.stdout
    assert (toy.checkout(), toy.git("for-each-ref")) == before
    assert not (toy.path / ".git/saddler").exists()


def test_no_repository_no_commit_and_no_run(tmp_path, repo):
    assert "git init" in Repo(tmp_path).saddler("iterate", code=2).stderr
    repo.write({"saddler.yaml": "version: 1"})
    assert "no commit" in repo.saddler("iterate", code=2).stderr
    assert "git saddler iterate" in repo.saddler("status", code=2).stderr


@pytest.mark.parametrize("flags", ["--usd nan", "--rollouts 0", "--run ../x", "--from nowhere"])
def test_wrong_flags(tmp_path, flags):
    toy = Toy.make(tmp_path)
    assert flags.split()[1] in toy.saddler("iterate", *flags.split(), code=2).stderr
    assert toy.paid() == []


@pytest.mark.parametrize(
    ("typed", "told"),
    [
        ("doktor", "Did you mean 'doctor'?\nSee `git saddler -h`."),
        ("--json log", "See `git saddler -h`."),
        ("gc --days -1", "-1 is not a whole number of 0 or more.\nSee `git saddler gc -h`."),
    ],
)
def test_a_slip_of_the_hand_reads_like_any_other_error(repo, typed, told):
    said = repo.saddler(*typed.split(), code=2).stderr
    assert said.startswith("error: ") and told in said
