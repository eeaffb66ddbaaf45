import pytest

from saddler_git.evodag.journal import Journal
from saddler_git.evodag.repository import Repository
from saddler_git.evodag.traces import TraceStore
from saddler_git.model.errors import SaddlerError, UsageError
from saddler_git.model.events import Round
from saddler_git.model.facts import Chosen

EVENTS = [Round(minutes=n) for n in range(3)]


@pytest.fixture
def journal(repo):
    journal = Journal(Repository.open(repo.path), "run-1")
    with journal.writing():
        for event in EVENTS:
            journal.append(event)
            journal.flush()
    return journal


def test_only_the_user_can_read_the_file(journal):
    assert not journal.file.stat().st_mode & 0o077 and not journal.folder.stat().st_mode & 0o077


def test_a_file_cut_anywhere_is_made_whole_from_the_ref(journal):
    whole = journal.file.read_bytes()
    for cut in range(0, len(whole), 7):
        journal.file.write_bytes(whole[:cut])
        with journal.writing() as events:
            assert (events, journal.file.read_bytes()) == (EVENTS, whole)


def test_a_torn_line_is_dropped_and_the_ref_is_rebuilt_from_the_file(journal, repo):
    journal.file.write_bytes(journal.file.read_bytes() + b'{"type":"rou')
    repo.git("update-ref", "-d", journal.ref)
    with journal.writing():
        journal.append(Round())
        journal.flush()
    journal.file.unlink()
    assert journal.read() == [*EVENTS, Round()]


def test_what_a_later_version_adds_is_passed_over(journal):
    chosen = '{"type":"chosen","role":"best","candidate":1,"new":1}'
    with journal.file.open("a") as file:
        print('{"type":"novel"}', file=file)
        print(f'{{"type":"round","conclusions":[{{"type":"novel"}},{chosen}]}}', file=file)
    assert journal.read() == [*EVENTS, Round((Chosen("best", 1),))]


@pytest.mark.parametrize(
    ("line", "named"),
    [
        ('{"type":"session","key":"k","kind":"novel","status":"answered"}', "novel"),
        ('{"type":"round","conclusions":[{"type":"chosen","role":"odd","candidate":0}]}', "odd"),
        ('{"type":"novel","format":2}', "format 2"),
    ],
)
def test_what_cannot_be_passed_over_asks_for_an_upgrade(journal, line, named):
    with journal.file.open("a") as file:
        print(line, file=file)
    with pytest.raises(UsageError, match=f"(?s){named}.*Upgrade"):
        journal.read()


def test_copies_that_differ_are_not_mixed(journal):
    journal.file.write_text('{"type":"round","minutes":9}\n')
    with pytest.raises(SaddlerError, match="differs"):
        journal.read()


def test_dropping_traces_takes_the_drafts_that_a_kill_left(journal):
    (left := journal.folder / "drafts/killed").mkdir(parents=True)
    TraceStore(journal).drop()
    assert not left.exists()


def test_a_trace_reads_the_same_from_the_spool_and_from_the_ref(journal, tmp_path):
    traces, names = TraceStore(journal), ["a b/é.txt", 'odd"\n\\name']
    with traces.draft() as draft:
        for name in names:
            (draft / name).parent.mkdir(exist_ok=True)
            (draft / name).write_text(name)
        traces.keep(draft, "abcdef")
    for into in (tmp_path / "spooled", tmp_path / "packed"):
        assert traces.copy("abcdef", into)
        assert [(into / name).read_text() for name in names] == names
        traces.flush()
    assert not traces.copy("other", tmp_path) and not list(traces.spool.iterdir())
