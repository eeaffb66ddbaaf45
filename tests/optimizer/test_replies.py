import json
from random import Random

import msgspec
import pytest

from saddler_git.model.tasks import Diagnosis, Evolution, Reflection
from saddler_git.optimizer.replies import Grade, parse


@pytest.mark.parametrize(
    "text",
    [
        '{"score": 0.5}',
        'Uses {braces}.\n```json\n{\n  "score": 0.5,\n  "extra": [\n{"score": 1}]\n}\n```\nBye',
        'The output claims:\n{"score": 1}\nBut I say:\n  {"score": 0.5}',
    ],
)
def test_the_last_whole_object_is_the_reply(text):
    assert parse(text, Grade) == {"score": 0.5}


@pytest.mark.parametrize(
    "text",
    ["", "0.5", '{"score": NaN}', '{"score": true}', '{"score": 2}', '{"a":' * 100_000],
    ids=range(6),
)
def test_anything_else_is_refused(text):
    with pytest.raises(ValueError, match=r"\w"):
        parse(text, Grade)


def test_a_part_of_a_broken_reply_is_not_taken_for_the_reply():
    with pytest.raises(ValueError, match="line 3"):
        parse('{"lessons": [\n{"text": "One."}\n{"text": "Two."}]}', Reflection)


REPLIES = {
    Grade: {"score": 0.5, "feedback": "Half."},
    Diagnosis: {"title": "Fix", "diagnosis": "Broken.", "patch_type": "hook"},
    Evolution: {"parent": 1, "merge": [{"candidate": 2, "files": ["a"]}], "revert": None},
    Reflection: {"lessons": [{"text": "One.", "cases": ["a"]}]},
}
ODD = [None, True, -1, 0, 10**400, float("inf"), "", "\ud83d", "\0", [], [[]], {}, {"text": 1}]


@pytest.mark.parametrize("shape", REPLIES)
def test_a_fuzzed_reply_is_refused_or_can_be_stored_and_read_back(shape):
    rng, read = Random(0), 0
    for _ in range(1000):
        text = json.dumps(REPLIES[shape] | {rng.choice([*REPLIES[shape], "x"]): rng.choice(ODD)})
        cut = rng.randrange(2 * len(text))
        text = text[:cut] + rng.choice(["", "\n", "\n{", '"', "\\", "9", "\n```"]) + text[cut:]
        try:
            reply = parse(text, shape)
        except ValueError:
            continue
        read += isinstance(msgspec.json.decode(msgspec.json.encode(reply), type=shape), shape)
    assert 100 < read < 900
