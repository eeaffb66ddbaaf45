"""A toy run that is made once and copied for each test, and a remote to share it through."""

import shutil

from tests.support.repo import Repo
from tests.support.toy import Toy

_made = {}
_USUAL = (6, 3, 6)


def toy_run(tmp_path_factory, tmp_path, sizes=_USUAL):
    """Two patches are accepted, and one topic is left. `paid()` starts empty."""
    if sizes not in _made:
        _made[sizes] = Toy.make(tmp_path_factory.mktemp("made"), sizes=sizes)
        _made[sizes].saddler("iterate", "--iterations", 2)
    toy = adopt(shutil.copytree(_made[sizes].path, tmp_path / "toy", symlinks=True), sizes)
    toy.ledger.write_text("")
    toy.script_optimizer("")
    return toy


def adopt(path, sizes=_USUAL):
    """Every copy's settings name the first one's optimizer and ledger."""
    toy = Toy(path)
    toy.ledger, toy.settings = _made[sizes].ledger, dict(_made[sizes].settings)
    return toy


def add_origin(repo):
    origin = Repo(repo.path.parent / "origin.git")
    repo.git("init", "-q", "--bare", "-b", "main", str(origin.path))
    repo.git("remote", "add", "origin", str(origin.path))
    repo.git("push", "-q", "origin", "main")
    return origin


def clone(origin, name="colleague"):
    origin.git("clone", "-q", ".", str(origin.path.parent / name))
    return adopt(origin.path.parent / name)
