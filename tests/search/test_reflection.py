from saddler_git.model.candidates import Lesson
from saddler_git.model.tasks import Reflect, Reflection
from saddler_git.search.reflection import MOST_LESSONS, reflect
from tests.support.scripted_lab import ScriptedLab

SCORES = (0, 1, 0, 1), (1, 0, 0, 1)


def lessons(reply):
    replies = {Reflect: lambda task: reply}
    lab = ScriptedLab(
        lambda patches, case: SCORES[patches][int(case[-1])], train=4, replies=replies
    )
    child = lab.add("w1 x y", patch_type="hook", verdict="rejected", lessons=(Lesson("Old."),))
    before, after = lab.rollouts(lab.train), lab.rollouts(lab.train, child)
    return reflect(lab, [Reflect(lab.history.seed, child, tuple(before), tuple(after))])[0].lessons


def test_without_a_model_the_lesson_is_what_happened():
    text = '"Add a rule" (hook) was rejected: 1 regressed, 1 fixed, 1 still failing.'
    assert lessons(None) == (Lesson(text, ("train-000", "train-001", "train-002")),)


def test_only_new_lessons_are_kept_and_only_with_cases_that_were_shown():
    new = Lesson("Page\nto the end.", ("dev-000", "train-001"))
    reply = Reflection(lessons=(Lesson("Old."), Lesson(" "), new, new, Lesson("General.")))
    assert lessons(reply) == (
        Lesson("Page to the end.", ("train-001",)),
        Lesson("General.", ("train-000", "train-001", "train-002", "train-003")),
    )


def test_a_model_may_find_nothing_but_not_fill_the_commit():
    assert lessons(Reflection()) == ()
    assert (
        len(lessons(Reflection(lessons=tuple(Lesson(f"{n}") for n in range(99))))) == MOST_LESSONS
    )
