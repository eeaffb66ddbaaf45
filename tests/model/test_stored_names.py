"""Names that are stored in journals or hashed into keys. A rename must not change them."""

from typing import get_args

from saddler_git.model.events import Conclusion, Event
from saddler_git.model.tasks import AnyTask

FORMAT_1_TAGS = (
    "started configured rollout session discarded round stopped tested candidate "
    "chosen scored drawn sighted attacked rated proposed cured spared checked"
)
FORMAT_1_TASKS = "Diagnose Reflect Evolve Resolve Extract Normalize Rate Explore"


def test_every_tag_of_format_1_is_still_read():
    tags = [kind.__struct_config__.tag for kind in (*get_args(Event), *get_args(Conclusion))]
    assert set(tags) >= set(FORMAT_1_TAGS.split())
    assert all(tag.islower() for tag in tags), "a class without a tag is stored under its name"


def test_sessions_are_keyed_by_the_names_of_format_1():
    assert {task.key_name for task in get_args(AnyTask)} >= set(FORMAT_1_TASKS.split())
