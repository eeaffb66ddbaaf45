import pytest

from saddler_git.model.errors import UsageError
from saddler_git.process.scratch import Scratch, scratch_root
from tests.support.runner import eventually


def test_only_abandoned_folders_are_swept():
    live = Scratch()
    (scratch_root() / "abandoned/deep").mkdir(parents=True)
    Scratch().close()
    eventually(lambda: list(scratch_root().iterdir()) == [live.path])
    live.close()


def test_a_folder_goes_though_it_is_read_only_and_what_it_links_to_stays(tmp_path):
    (tmp_path / "mine").write_text("kept")
    scratch = Scratch()
    with scratch.folder() as folder:
        (folder / "locked").mkdir()
        (folder / "locked/link").symlink_to(tmp_path)
        (folder / "locked").chmod(0)
    eventually(lambda: not folder.exists())
    assert (tmp_path / "mine").read_text() == "kept"
    scratch.close()


def test_a_link_in_place_of_the_root_is_refused(tmp_path):
    root = scratch_root()
    root.rmdir()
    root.symlink_to(tmp_path)
    with pytest.raises(UsageError, match="TMPDIR"):
        Scratch()
