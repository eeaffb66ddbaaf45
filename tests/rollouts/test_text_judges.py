import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from saddler_git.rollouts.judges.text import Unjudgeable, last_number, matcher

WORKED = "He pays 80,000+50,000=$<<80000+50000=130000>>130,000, so 200/2 is wrong.\n#### 70,000"

PASSES = {
    "exact": [("yes", " yes\n"), ("a\r\nb", "a\nb"), (5, "5"), (True, "true"), ("", "\n")],
    "contains": [("Paris ", "It is Paris."), (12, "a 12 b")],
    "regex": [(r"^\d+ cats$", "12 cats\n"), ("b+", "abba")],
    "json": [
        ({"a": 1, "b": [2.0]}, '{"b": [2], "a": 1.0}'),
        ('{"a": null}', '{"a":null}\n'),
        ("007", '"007"'),
    ],
    "number": [
        *((5, output) for output in ("(5)!", "5.", "5.00", "3, then 5", "1,2,5", "10-5", "...5")),
        ("1200", "1,200.0"),
        (WORKED, "The profit is **$70000**."),
        (-5, "-$5"),
        (-5, "x = \N{MINUS SIGN}5"),
        (0.5, ".5"),
        ("0.75", "3/4"),
        (1e21, "1,000,000,000,000,000,000,000"),
        (18, "$18/day"),
    ],
}
FAILS = {
    "exact": [("yes", "Yes"), ("007", "7"), ("yes", "yes.")],
    "contains": [("Paris", "paris")],
    "regex": [(r"^\d+$", "12 cats")],
    "json": [({"a": 1}, '{"a": true}'), ([1, 2], "[2, 1]"), ([], "[" * 100_000), ("a", "a")],
    "number": [
        *((5, output) for output in ("25", "-5", "5 or 6", "0.5", "1.5", "five", "", "1e5")),
        (200, "1,200"),
        ("1/4", "3/4"),
        (WORKED, "130,000"),
        (10**40, str(10**40 + 1)),
        (5, "9" * 1_100_000 + "/2"),
    ],
}


@pytest.mark.parametrize("judge", PASSES)
def test_what_passes_and_what_fails(judge):
    assert [pair for pair in PASSES[judge] if not matcher(judge, pair[0])(pair[1])] == []
    assert [pair for pair in FAILS[judge] if matcher(judge, pair[0])(pair[1])] == []


@pytest.mark.parametrize(
    ("judge", "expected"),
    [("exact", None), ("contains", " "), ("regex", "("), ("regex", ""), ("number", "many")],
)
def test_an_expected_that_can_judge_nothing(judge, expected):
    with pytest.raises(Unjudgeable):
        matcher(judge, expected)


@settings(derandomize=True, database=None, deadline=None, max_examples=60)
@given(st.text(), st.decimals(-(10**9), 10**9, places=2), st.sampled_from(["f", ",f"]))
def test_the_last_number_is_found_after_any_text(text, number, style):
    assert last_number(f"{text} {number:{style}}.") == number
