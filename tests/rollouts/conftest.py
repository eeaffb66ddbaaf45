import pytest

from saddler_git.rollouts.judges import retries
from tests.support.runner import RolloutScheduler, need_sandbox


@pytest.fixture
def plain(repo, monkeypatch):
    """Without a sandbox."""
    monkeypatch.setattr(retries, "FIRST_PAUSE", 0)
    scheduler = RolloutScheduler(repo, "none")
    yield scheduler
    scheduler.close()


@pytest.fixture
def confined(plain):
    need_sandbox()
    plain.sandbox = "strict"
    return plain


@pytest.fixture(params=["plain", "confined"])
def scheduler(request):
    return request.getfixturevalue(request.param)
