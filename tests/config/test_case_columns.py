"""Which columns become the input and the answer, and which the agent never gets."""

import json

import pytest

from saddler_git.model.cases import ExpectedTool
from saddler_git.model.value import digest
from tests.config.test_cases import every, read, refusal

COLOURS = ["red", "green", "blue"]


def table(row, count=12):
    return {"c.jsonl": "\n".join(json.dumps(row(n)) for n in range(count))}


def with_fields(fields):
    return f"{{source: c.jsonl, fields: {{{fields}}}}}"


def sum_row(n):
    return {"id": f"{n:02}", "input": f"Add {n} and 1,000.", "expected": 1000 + n}


def colour_row(n):
    return {"id": f"{n:02}", "input": f"Thing {n}", "expected": COLOURS[n % 3]}


@pytest.mark.parametrize(
    "name",
    [
        *("explanation", "Rationale", "canonical_solution", "correct", "Equation", "label_name"),
        *("__expected", "answerKey", "Worked Answer", "gold_sql", "reference_text", "outputs"),
    ],
)
def test_a_column_is_withheld_for_its_name(tmp_path, name):
    cases = read(tmp_path, table(lambda n: sum_row(n) | {name: "x" * n, "topic": "sums"}), "number")
    case = every(cases)[1]
    assert (case.extra, case.withheld) == ({"topic": "sums"}, {name: "x"})
    assert f"withheld `{name}`" in cases.notes[0]


@pytest.mark.parametrize(
    ("row", "cell"),
    [
        (sum_row, lambda n: f"{n} + 1,000 = 1,{n:03}"),
        (sum_row, lambda n: 1000.0 + n),
        (sum_row, lambda n: ["Add them.", f"That is {1000 + n}."]),
        (sum_row, lambda n: f"It is {1000 + n}." if n < 3 else None),
        (colour_row, lambda n: f"It looks {COLOURS[n % 3].upper()} in light {n}."),
        (colour_row, lambda n: n % 3),
    ],
)
def test_a_column_is_withheld_for_its_values(tmp_path, row, cell):
    cases = read(tmp_path, table(lambda n: row(n) | {"memo": cell(n)}), "exact")
    assert [case.extra for case in every(cases)] == [{}] * 12


@pytest.mark.parametrize(
    ("name", "cell"),
    [
        ("difficulty", lambda n: n % 2),
        ("url", lambda n: f"/things/{n}"),
        ("labels", lambda n: COLOURS),
        ("answer_format", lambda n: f"{n} words"),
        ("target_language", lambda n: ["de", "fr"][n % 2]),
        ("context", lambda n: f"Thing {n} is {COLOURS[n % 3]}."),
        ("palette", lambda n: [COLOURS[n % 3], f"tint {n}"][:: 1 if n % 2 else -1]),
        ("choices", lambda n: {"label": ["A", "B"], "text": [COLOURS[n % 3], f"{n}"]}),
        ("answerA", lambda n: COLOURS[n % 2]),
    ],
)
def test_other_columns_arrive_and_keep_the_digest(tmp_path, name, cell):
    case = every(read(tmp_path, table(lambda n: colour_row(n) | {name: cell(n)}), "exact"))[0]
    assert case.extra == {name: cell(0)}
    assert case.digest == digest("00", "Thing 0", {name: cell(0)}, None, None)


def test_only_the_telling_part_of_an_object_is_withheld(tmp_path):
    files = table(lambda n: sum_row(n) | {"meta": {"topic": "sums", "memo": f"= {1000 + n}"}})
    case = every(read(tmp_path, files, "number"))[0]
    assert case.extra == {"meta": {"topic": "sums"}}
    assert case.columns == {"meta": {"topic": "sums", "memo": "= 1000"}}


def test_the_settings_overrule_the_guess(tmp_path):
    files = table(lambda n: sum_row(n) | {"rationale": n, "topic": "sums", "observed": "a"})
    assert list(every(read(tmp_path, files))[0].extra) == ["rationale", "topic"]
    fields = "hidden: [Topic], visible: [rationale, observed]"
    cases = read(tmp_path, files, "number", with_fields(fields))
    assert (list(every(cases)[0].extra), cases.notes) == (["rationale", "observed"], ())
    assert "Did you mean `topic`" in refusal(tmp_path, files, cases=with_fields("hidden: [topics]"))
    assert "also given" in refusal(tmp_path, files, cases=with_fields("hidden: [input]"))


def test_withholding_moves_no_case_and_holds_for_every_split(tmp_path):
    files = table(lambda n: sum_row(n) | {"input": "same", "memo": 1000 + n})
    assert read(tmp_path, files, "number").ids == read(tmp_path, files).ids
    files["d.jsonl"] = json.dumps(sum_row(50) | {"memo": "none"})
    cases = read(tmp_path, files, "number", "{train: c.jsonl, test: d.jsonl}")
    assert cases["50"].extra == {}


def test_dotted_paths(tmp_path):
    row = {"d": {"Ask": "q", "key": "a", "n": 1, "user": "u"}, "d.n": "own"}
    files = {"c.jsonl": json.dumps(row)}
    cases = "{source: c.jsonl, fields: {id: d.n, input: d.ask, expected: d.key}, group: d.user}"
    [case] = every(read(tmp_path, files, "exact", cases))
    assert (case.id, case.input, case.expected, case.group) == ("own", "q", "a", "u")
    assert "key" not in case.extra["d"]
    fields = "input: d, expected: d.key, hidden: [d.user]"
    assert every(read(tmp_path, files, "exact", with_fields(fields)))[0].input == {
        "Ask": "q",
        "n": 1,
    }
    assert "Did you mean `d.ask`" in refusal(tmp_path, files, cases=with_fields("input: d.asks"))


ASKED = [{"role": "system", "content": "Be kind."}, {"role": "user", "content": "q"}]
CHAT = [*ASKED, {"role": "assistant", "content": [{"type": "text", "text": "secret"}]}]
SHARED = [{"from": "human", "value": "q"}, {"from": "gpt", "value": "secret"}]


@pytest.mark.parametrize(
    ("row", "fields", "input"),
    [
        ({"inputs": {"question": "q"}, "outputs": {"answer": "secret"}}, "", "q"),
        (
            {"id": 1, "inputs": {"a": 1, "b": 2}, "outputs": {"label": "secret", "n": 1}},
            "",
            {"a": 1, "b": 2},
        ),
        ({"inputs": "q", "targets": "secret"}, "", "q"),
        ({"messages": CHAT}, "", ASKED),
        ({"messages": CHAT, "id": 1}, "", ASKED),
        ({"messages": CHAT}, "input: messages", ASKED),
        ({"inputs": {"messages": CHAT}}, "", ASKED),
        ({"messages": ASKED, "ideal": "secret"}, "", ASKED),
        ({"conversations": SHARED}, "", SHARED[:1]),
    ],
)
def test_common_shapes_load_without_handing_over_the_answer(tmp_path, row, fields, input):
    [case] = every(read(tmp_path, {"c.jsonl": json.dumps(row)}, "exact", with_fields(fields)))
    assert (case.input, case.expected) == (input, "secret")
    assert "secret" not in json.dumps(case.extra)


def test_a_key_in_one_nested_row_changes_no_other_case(tmp_path):
    files = table(lambda n: {"inputs": {"ask": f"q{n}"} | ({} if n else {"memo": 1})}, 2)
    assert {case.input for case in every(read(tmp_path, files))} == {"q0", "q1"}


def test_a_conversation_to_be_classified_stays_whole(tmp_path):
    files = {"c.jsonl": json.dumps({"input": CHAT, "label": "polite"})}
    assert every(read(tmp_path, files, "exact"))[0].input == CHAT


@pytest.mark.parametrize(
    "columns",
    [{"inputs": {"a": 1}, "outputs": {"b": 2}}, {"messages": CHAT}],
)
def test_a_command_that_scores_itself_keeps_its_columns_and_digest(tmp_path, columns):
    [case] = every(read(tmp_path, {"c.jsonl": json.dumps({"id": "a"} | columns)}))
    assert case.digest == digest("a", None, columns, None, None)


@pytest.mark.parametrize(
    ("row", "judge", "line"),
    [
        ({"question": "q", "choices": ["a"], "answer": "A"}, "answer", "[question, choices]"),
        ({"Body": "b", "Question": "q", "Answer": 1}, "number", "[Body, Question]"),
        ({"text": "q", "opa": "x", "opb": "y", "label": "A"}, "answer", "[text, opa, opb]"),
        ({"id": "a", "scenario": {"wish": "w"}}, "exit-code", "scenario"),
    ],
)
def test_a_note_gives_the_line_that_passes_the_whole_input(tmp_path, row, judge, line):
    files = {"c.jsonl": json.dumps(row)}
    [note] = read(tmp_path, files, judge).notes
    assert f"`cases: {with_fields(f'input: {line}')}`" in note
    assert read(tmp_path, files, judge, with_fields(f"input: {line}")).notes == ()


def test_visible_turns_are_a_plain_column_with_its_old_digest(tmp_path):
    files = {"c.jsonl": json.dumps({"id": "a", "turns": ["a", "b"]})}
    [plain] = every(read(tmp_path, files, "exit-code", with_fields("visible: [turns]")))
    assert (plain.turns, plain.digest) == ((), digest("a", None, {"turns": ["a", "b"]}, None, None))
    [talk] = every(read(tmp_path, files))
    assert (talk.extra, talk.digest == plain.digest) == ({}, False)


def test_turns_and_expected_tools(tmp_path):
    tools = '"[""f"", {""name"": ""g"", ""arguments"": {""x"": 1}}]"'
    text = f'input,turns,expected_tools\nhi,,\n,"[""a"", ""b""]",{tools}'
    cases = read(tmp_path, {"c.csv": text}, "exit-code")
    single, talk = sorted(every(cases), key=lambda case: case.turns)
    assert (single.input, single.turns, single.expected_tools) == ("hi", (), None)
    assert talk.turns == ("a", "b")
    assert talk.expected_tools == (ExpectedTool("f"), ExpectedTool("g", {"x": 1}))
    assert "expected_tools" not in talk.extra
    assert cases.notes == ()
