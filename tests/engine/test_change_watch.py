"""There is no verdict on a change that the agent never read."""

import pytest

from saddler_git.commands.iterate import iterate
from saddler_git.commands.test import SealedTestOptions, sealed_test
from saddler_git.engine.progress import Progress
from saddler_git.engine.starting import IterateOptions
from saddler_git.engine.store import RunStore
from saddler_git.model.errors import Unfinished
from saddler_git.review.gates import AcceptOptions, review
from tests.support.toy import Toy

HARNESS = {"prompt": ["prompt.md"], "tool": ["tool.txt", "server.py"]}


def toy_with_a_server(folder, **more):
    """The agent reads its prompt, but `server.py` is read by a server that runs elsewhere."""
    toy = Toy.make(folder, sizes=(1, 1, 1), harness=HARNESS, **more)
    toy.commit({"server.py": "serve()\n"})
    return toy, RunStore.find(toy.path / "saddler.yaml")


@pytest.mark.parametrize(
    ("edits", "deleted", "is_measured"),
    [
        ({"server.py": "broken(\n"}, [], False),
        ({"README": "New.\n"}, ["server.py"], False),
        ({"server.py": "broken(\n", "prompt.md": "Be brief.\n"}, [], True),
        ({"server.py": "broken(\n"}, ["tool.txt"], True),
        ({"README": "New.\n"}, [], True),
    ],
)
def test_accept_needs_a_changed_file_to_be_read(tmp_path, edits, deleted, is_measured):
    toy, store = toy_with_a_server(tmp_path)
    for name in deleted:
        toy.git("rm", "-q", name)
    toy.commit(edits)
    for _ in range(2):  # the second time from stored rollouts
        result = review(store, AcceptOptions("HEAD~", "HEAD", "no-regression"), Progress())
        assert result.verdict == ("accepted" if is_measured else "inconclusive")
        assert ("such as server.py" in result.gates[0].reason) != is_measured


def test_the_sealed_test_gives_no_score_for_an_unread_patch(tmp_path):
    patch = """if request['kind'] == 'diagnose':
    open('server.py', 'a').write('more()')
    reply(title='Go', diagnosis='', patch_type='tool-fix')"""
    _, store = toy_with_a_server(tmp_path, optimizer=patch)
    iterate(store, IterateOptions(flags={"iterations": 1}), Progress())
    with pytest.raises(Unfinished, match="No rollout read a file that changed"):
        sealed_test(store, None, "1", SealedTestOptions(), Progress())
