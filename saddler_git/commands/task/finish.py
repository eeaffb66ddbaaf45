"""`task finish`: wind the run up early, so that `best` is decided."""

from saddler_git.commands.task.open_task import open_existing, tidy_up
from saddler_git.engine.progress import Progress
from saddler_git.engine.store import RunStore
from saddler_git.model.history import History


def finish(store: RunStore, name: str | None, progress: Progress) -> History:
    with open_existing(store, name, progress) as driver:
        driver.finish()
        tidy_up(driver)
        return driver.run.history
