import time

from saddler_git.evodag.fast_import import append_files
from saddler_git.evodag.repository import Repository


def test_an_import_that_was_cut_short_does_not_block_its_repeat(repo, monkeypatch):
    monkeypatch.setattr(time, "time", lambda: 1_800_000_000)
    repository, ref = Repository.open(repo.path), "refs/saddler/run-1/traces"
    files = [(f"{number}.txt", b"%d" % number) for number in range(200)]
    append_files(repository, ref, None, files, "Add traces")
    # All that is left of it is the file that guarded its pack.
    repo.git("update-ref", "-d", ref)
    [pack] = repo.path.glob(".git/objects/pack/*.pack")
    for file in pack.parent.iterdir():
        file.unlink()
    pack.with_suffix(".keep").touch()

    tip = append_files(repository, ref, None, files, "Add traces")
    assert len(repository.entries(tip)) == 200
