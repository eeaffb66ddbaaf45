import gzip
import json
import os
from datetime import date, time

import openpyxl
import pyarrow
import pytest
from pyarrow import parquet

from saddler_git.config.cases import join_splits, load, load_cases, make_case, split_cases
from saddler_git.model.cases import SPLITS
from saddler_git.model.errors import UsageError
from tests.support.projects import write_project

CLEAN = 'id,input,expected\n007,"Café, 1,200?",no\nb,"two\n""lines""",1.10\n'
ROWS = [
    {"id": "007", "input": "Café, 1,200?", "expected": "no"},
    {"id": "b", "input": 'two\n"lines"', "expected": "1.10"},
]
SEMICOLONS = 'id;input;expected\n007;Café, 1,200?;no\nb;"two\n""lines""";1.10\n'
YAML = "- {id: 007, input: 'Café, 1,200?', expected: no}\n"
YAML += '- id: b\n  input: |-\n    two\n    "lines"\n  expected: 1.10\n'


def read(root, files, judge="null", cases=None):
    cases = cases or next(iter(files))
    run = f"{{command: agent, judge: {judge}}}"
    return load_cases(write_project(root, files, cases=cases, run=run))


def every(cases):
    return sorted(cases.of(*SPLITS), key=lambda case: case.id)


def refusal(*args, **kwargs):
    with pytest.raises(UsageError) as caught:
        read(*args, **kwargs)
    return str(caught.value)


SAVED = {
    "clean.csv": CLEAN,
    "excel.CSV": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "mac.csv": CLEAN.replace("\n", "\r"),
    "semicolons.csv": SEMICOLONS,
    "hint.csv": "sep=;\n" + SEMICOLONS,
    "tabs.tsv": SEMICOLONS.replace(";", "\t"),
    "tabs.csv": SEMICOLONS.replace(";", "\t"),
    "header.csv": CLEAN.replace("id,input,expected", "ID , Question,Expected Output "),
    "spaced.csv": 'id, input, expected\n007, "Café, 1,200?", no\nb, "two\n""lines""", 1.10',
    "title.csv": "Cases, as of May,\n,,\n\n" + CLEAN,
    "titled-input.csv": "Input\n" + SEMICOLONS,
    "gaps.csv": CLEAN.replace("no\n", "no,,\n\n,,\n , ,\n").replace("expected", "expected,,"),
    "joined.csv": CLEAN.replace("no\n", "no\nid,input,expected\n"),
    "index.csv": "," + CLEAN.replace("\n007", "\n0,007").replace("\nb,", "\n1,b,"),
    "lines.jsonl": "\ufeff" + "\r\n\r\n".join(map(json.dumps, ROWS)),
    "list.json": json.dumps(ROWS, indent=1),
    "nested.json": json.dumps({"tags": ["a"], "data": {"examples": ROWS}}),
    "array.jsonl": json.dumps(ROWS, indent=1),
    "lines.json": "\n".join(map(json.dumps, ROWS)),
    "packed.csv.gz": gzip.compress(("\ufeff" + CLEAN.replace("\n", "\r\n")).encode()),
    "packed.JSONL.GZ": gzip.compress("\n".join(map(json.dumps, ROWS)).encode()),
    "space-before-quote.csv": CLEAN.replace(',"', ', "'),
    "list.yaml": YAML,
    "nested.yml": "name: x\ncases:\n" + YAML,
}


@pytest.mark.parametrize("name", SAVED)
def test_the_same_cases_however_they_were_saved(tmp_path, name):
    assert every(read(tmp_path, {name: SAVED[name]}, "exact")) == [make_case(**r) for r in ROWS]


def test_a_workbook_is_read_as_it_is_shown(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Read me first"])
    sheet = book.create_sheet("Cases")
    values = [0.1 + 0.2, 12.0, True, date(2024, 3, 5), time(11, 15), 0.25, 7, "a\nb"]
    for row in [
        ["Title"],
        [],
        ["ID", "Question", "Answer"],
        *zip(range(8), "abcdefgh", values, strict=True),
    ]:
        sheet.append(row)
    sheet["C9"].number_format, sheet["C10"].number_format = "0%", "000"
    book.save(tmp_path / "c.xlsx")
    cases = read(tmp_path, {}, "exact", "c.xlsx")
    shown = ["0.3", "12", "true", "2024-03-05", "11:15", "25%", "007", "a\nb"]
    assert [case.expected for case in every(cases)] == shown
    assert "read the sheet `Cases`" in cases.notes[0]


def test_parquet_gives_the_cases_of_the_same_json(tmp_path):
    rows = [row | {"tags": ["a"], "day": "2024-03-05", "size": None} for row in ROWS]
    typed = [row | {"day": date(2024, 3, 5), "size": float("nan")} for row in rows]
    parquet.write_table(pyarrow.Table.from_pylist(typed), tmp_path / "c.parquet")
    from_json = every(read(tmp_path, {"c.json": json.dumps(rows)}))
    assert every(read(tmp_path, {}, cases="c.parquet")) == from_json


def test_tab_separated_text_that_never_quotes(tmp_path):
    cases = read(tmp_path, {"c.tsv": 'id\tinput\n1\t"Hi," he said\n2\t"Run\n'})
    assert [case.input for case in every(cases)] == ['"Hi," he said', '"Run']
    assert "read as text" in cases.notes[0]


def test_multiple_choice_rows_need_no_header(tmp_path):
    cases = every(read(tmp_path, {"c.csv": "Two?,1,2,3,B\nOne?,1,2,3,A\n"}, "answer"))
    assert {(case.input, case.expected, case.extra["C"]) for case in cases} == {
        ("Two?", "B", "3"),
        ("One?", "A", "3"),
    }


def test_long_cells_and_unusual_line_breaks_stay_whole(tmp_path):
    text = " a\u2028b\x0c" + "x" * 200_000
    line = json.dumps({"input": text}, ensure_ascii=False)
    for files in ({"c.csv": f"input\n{text}"}, {"c.jsonl": line}):
        assert every(read(tmp_path, files))[0].input == text


def test_nested_yaml_is_typed_only_where_nothing_is_lost(tmp_path):
    files = {"c.yaml": "- {input: true, expected: [12, '12', 0.5, true, 007, 1.10, no]}"}
    [case] = every(read(tmp_path, files, "json"))
    assert (case.input, case.expected) == ("true", [12, "12", 0.5, True, "007", "1.10", "no"])


@pytest.mark.parametrize(
    ("name", "text", "start"),
    [
        ("c.csv", 'input,expected\n"a\nb",1\nTotal?,1,200', ":4: the header has 2 columns"),
        ("c.csv", "input,expected,\nTotal?,1,200", ":2: the header has 2 columns"),
        ("c.csv", "input,expected\na,1\n2 rows", ":3: the header has 2 columns"),
        ("c.csv", 'input,expected\n"a,1\nb,2\n', ":2: a quoted cell does not end"),
        ("c.csv", "input,Input \na,b", ":1: two columns are named"),
        ("c.csv", "input,expected\n,1", ":2: no input"),
        ("c.csv", "input" + "," * 1000 + "last\na", ":1: more than 1000 columns"),
        ("c.csv", "a;b\n1;text", ":2: no id and no input among the columns `a`, `b`"),
        ("c.csv", "prompt,question\na,b", ": any of the columns `prompt`, `question`"),
        ("c.csv", "input,expected\n", ": holds no cases"),
        ("c.csv", "input\nok\ncafé".encode("cp1252"), ":3: not UTF-8"),
        ("c.csv", "input\na".encode("utf-16"), ":1: not UTF-8"),
        ("c.csv", "input,must_pass\na,maybe", ":2: `must_pass` is `maybe`"),
        ("c.csv", "input,files\na,nowhere", ":2: `files` names a folder that does not exist"),
        ("c.csv", "input,files\na,.", ":2: `files` names `.`, which would hand"),
        ("c.csv", 'id,input\n"a\nb",c', ":2: `a b` cannot be an id"),
        ("c.csv", "id,input\n1,a\n1,b", ":3: the id `1` is also that of c.csv:2"),
        ("c.csv", "input,expected\na,1\na,2", ":3: the same input as c.csv:2, with a different"),
        ("c.csv", "input,context\na,1\na,2", ":3: the same case as c.csv:2, but other columns"),
        ("c.jsonl", '{"input": "a"}\n\n{"input": NaN}', ":3: not JSON"),
        ("c.jsonl", '{"input": "\\ud800"}', ":1: not JSON"),
        ("c.jsonl", '{"input": "a"}\n[1]', ":2: this is not a case"),
        ("c.jsonl", '{"input": "a", "Input": "b"}', ":1: two of the columns"),
        ("c.jsonl", '{"input": "a"}\n{"inptu": "b"}', ":2: no input"),
        ("c.jsonl", '{"input":' + "[" * 101 + "]" * 101 + "}", ":1: nested more than 100"),
        ("c.jsonl", json.dumps(dict.fromkeys(range(1001))), ": more than 1000 columns"),
        ("c.json", "[" * 100_000, ":1: nested more than 100"),
        ("c.json", '[\n{"input": "a"},\n]', ":3: not JSON"),
        ("c.json", '{"x": 1, "c": [\n{"input": "a"},\n\n{"input": ""}\n]}', ":4: no input"),
        ("c.json", '[{"input": "a"}, {"input": ""}]', ":1 (item 2): no input"),
        ("c.json", '{"train": [{}], "test": [{}]}', ": holds several lists"),
        ("c.json", '{"input": "a", "tags": ["b"]}', ": holds no list of cases"),
        ("c.yaml", "- input: a\n  input: b", ":2: duplicate key"),
        ("c.xls", "PK", ": not a known kind of case file"),
        ("c.xlsx", "PK", ": cannot be read as an Excel workbook"),
        ("c.parquet", "PAR1", ": cannot be read as a Parquet file"),
        ("c.csv.gz", gzip.compress(b"input\na")[:-9], ": cannot be read as gzip"),
        ("c.tsv", 'input\tanswer\na\t1\n"b\t2\nc 5"\t3', ':3: a `"` here opens a cell of 2 lines'),
        ("c.csv", 'input,answer\n"a,1\nb,2\nc 5",3', ':2: a `"` here opens a cell of 3 lines'),
        ("c.yaml", "- input: a\n\xa0\xa0expected: b", ":2: a no-break space (U+00A0) stands"),
        ("c.yaml", "- input: a\n  \u2003expected: b", ":2: an em space (U+2003) stands"),
        ("c.yaml", "- input:\xa0a", ":1: `input: a` cannot be an id, as it holds a no-break"),
        ("c.jsonl", '{"input": “a”}', ":1: not JSON: it has a left double quotation mark"),
        ("c.jsonl", '{"turns": [1]}', ":1: `turns` is not a list of messages"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_what_is_ambiguous_is_refused_at_its_line(tmp_path, name, text, start):
    assert refusal(tmp_path, {name: text}).startswith(name + start)


def test_sources_that_are_missing_or_too_large(tmp_path, monkeypatch):
    assert refusal(tmp_path, {}, cases="c.csv").startswith("saddler.yaml:2: there is no `c.csv`")
    assert "names no source" in refusal(tmp_path, {}, cases="{}")
    assert "is a case file" in refusal(tmp_path, {"c.csv": CLEAN}, cases="[c.csv]")
    os.truncate(tmp_path / "c.csv", 2**29 + 1)
    assert "larger than 512 MB" in refusal(tmp_path, {}, cases="c.csv")
    monkeypatch.setattr("saddler_git.config.cases.files.MAX_FILE_BYTES", 2**20)
    assert "larger than 1 MB" in refusal(tmp_path, {"c.txt.gz": gzip.compress(b"a" * 2**21)})
    monkeypatch.setattr(load, "MAX_CASES", 2)
    monkeypatch.setattr("saddler_git.config.cases.rows.MAX_CASES", 2)
    assert "more than 2 cases" in refusal(tmp_path, {"c.txt": "a\nb\nc"})


@pytest.mark.parametrize(
    ("judge", "expected", "words"),
    [
        ("exact", None, "no expected answer"),
        ("contains", " ", "no expected answer"),
        ("contains", {"a": "b"}, "not a single value"),
        ("regex", "(", "not a regular expression"),
        ("json", "{a: 1}", "not JSON"),
        ("number", "five", "holds no number"),
    ],
)
def test_an_answer_that_the_judge_cannot_use(tmp_path, judge, expected, words):
    rows = [{"input": "a", "expected": 0}, {"input": "b", "expected": expected}]
    files = {"c.jsonl": "\n".join(map(json.dumps, rows))}
    message = refusal(tmp_path, files, judge)
    assert message.startswith("c.jsonl:2: ")
    assert words in message
    assert len(every(read(tmp_path, files, "exit-code"))) == 2


def test_chosen_columns(tmp_path):
    files = {"c.csv": "Key,Doc,Ask,Gold,expected,Repo,Must Pass\nk,d,q,g,leak,r,TRUE\nj,e,q,g,,r"}
    cases = "{source: c.csv, fields: {id: key, input: [doc, ask], expected: gold}, group: repo}"
    other, case = every(read(tmp_path, files, cases=cases))
    assert (case.id, case.input, case.expected) == ("k", {"doc": "d", "ask": "q"}, "g")
    assert (case.group, case.extra) == ("r", {"Repo": "r"})
    assert (case.must_pass, other.must_pass) == (True, False)
    assert "Did you mean `gold`?" in refusal(tmp_path, files, cases=cases.replace("gold", "golf"))
    assert "both input and answer" in refusal(tmp_path, files, cases=cases.replace("gold", "ask"))


@pytest.mark.parametrize(
    ("text", "note"),
    [
        ("input,expected,solution\na,1,so 1", "withheld `solution`"),
        ("instruction,input,output\na,b,c", "leaves out `instruction`"),
        ("id,sentence,answer\na,b,c", "no column is the input"),
        ("Title\ninput,expected\na,1", "c.csv:2 is the header"),
        ("input,expected\né,1\n e\u0301 ,1", "Left out 1 identical row: c.csv:3 repeats c.csv:2"),
    ],
)
def test_what_was_passed_over_is_noted(tmp_path, text, note):
    cases = read(tmp_path, {"c.csv": text}, "exact")
    assert len(every(cases)) == len(cases.notes) == 1
    assert note in cases.notes[0]


@pytest.mark.parametrize(
    ("files", "source"),
    [
        ({}, "[007, 12]"),
        ({"c.txt": "# ids\n007 \n\n12\n"}, None),
        ({"c.json": '["007", 12]'}, None),
        ({"c.yaml": "- 007\n- 12"}, None),
        ({"c.jsonl": '{"id": "007"}\n{"id": 12}'}, None),
        ({"c.csv": "id\n007\n12"}, None),
    ],
)
def test_cases_that_are_only_ids(tmp_path, files, source):
    assert every(read(tmp_path, files, cases=source)) == [make_case("007"), make_case("12")]


def test_a_folder_holds_one_case_per_entry(tmp_path):
    files = {
        "c/README.md": "",
        "c/.DS_Store": b"\xff",
        "c/a.txt": "ask",
        "c/b.yaml": "input: 007\nexpected: no",
        "c/c/main.py": "",
        "c/d/input.md": "fix it",
        "c/d/expected.txt": "done",
        "c/d/files/main.py": "",
        "c/d/hidden_test.py": "",
        "c/e/case.json": '{"id": "f", "input": [1]}',
    }
    found = [(c.id, c.input, c.expected, c.files) for c in every(read(tmp_path, files, cases="c"))]
    assert found == [
        ("a", "ask", None, None),
        ("b", "007", "no", None),
        ("c", None, None, str(tmp_path / "c/c")),
        ("d", "fix it", "done", str(tmp_path / "c/d/files")),
        ("f", [1], None, None),
    ]


@pytest.mark.parametrize(
    ("files", "words"),
    [
        ({"c/a/expected.txt": "1", "c/a/main.py": ""}, "subfolder named `files`"),
        ({"c/a/expected/main.py": "", "c/a/main.py": ""}, "subfolder named `files`"),
        ({"c/a/case.yaml": "{input: a, expected: b, files: .}"}, "hand the agent the case files"),
        ({"c/all.json": "[{}]"}, "not one case"),
        ({"c/train.csv": CLEAN}, "not one case"),
    ],
)
def test_a_folder_never_hands_the_agent_its_answers(tmp_path, files, words):
    assert words in refusal(tmp_path, files, cases="c")


def test_a_fixture_lies_beside_the_case_file_or_the_settings(tmp_path):
    files = {"e/c.csv": "input,files\nfix,a\nfix,b", "e/a/x": "1", "b/x": "2"}
    found = {case.files for case in every(read(tmp_path, files))}
    assert found == {str(tmp_path / "e/a"), str(tmp_path / "b")}
    assert "beside both" in refusal(tmp_path, files | {"a/x": ""})


def test_the_digest_covers_what_a_rollout_sees(tmp_path):
    for name in "ab":
        (tmp_path / name).mkdir()
        (tmp_path / name / "x").write_text("1")

    def digest(id="a", input="q", files=tmp_path / "a", **others):
        return make_case(id, input, files=files, **others).digest

    seen = [digest(), digest(id="b"), digest(input="q "), digest(extra={"a": 1}), digest(content=1)]
    assert digest(expected="new", must_pass=True, files=tmp_path / "b") == seen[0]
    file = tmp_path / "a/x"
    for change in (lambda: file.write_text("2"), lambda: file.chmod(0o755), file.unlink):
        change()
        seen.append(digest())
    assert len(set(seen)) == len(seen)
    os.mkfifo(file)
    with pytest.raises(UsageError, match="pipe"):
        digest()


def test_the_split_is_50_25_25_and_adding_cases_moves_none():
    cases = [make_case(input=f"q{n}") for n in range(2000)]
    before, after = split_cases(cases[:500]), split_cases(reversed(cases))
    assert all(before.split_of(case.id) == after.split_of(case.id) for case in cases[:500])
    shares = [len(after.ids[split]) / 2000 for split in SPLITS]
    assert shares == pytest.approx([0.5, 0.25, 0.25], abs=0.03)


def test_ids_and_splits_are_the_same_in_every_release():
    cases = split_cases(make_case(id) for id in "abcdefgh")
    assert make_case(input="q").id == "04ba7cc44ebd"
    assert cases.ids == {"train": ("a", "b", "e", "f", "h"), "dev": ("g",), "test": ("c", "d")}


def test_groups_and_repeated_inputs_never_straddle_splits():
    grouped = split_cases(make_case(f"{n}", group=f"g{n % 20}") for n in range(200))
    repeated = split_cases(make_case(f"{n}", f"q{n % 20}") for n in range(200))
    for cases in (grouped, repeated):
        assert all(cases.split_of(f"{n}") == cases.split_of(f"{n % 20}") for n in range(200))
        assert all(cases.ids.values())
    assert "180 repeated inputs" in repeated.notes[0]


@pytest.mark.parametrize(
    ("row", "what"), [("1,other,h", "id"), ("2,ask ,g", "input"), ("2,other,g", "group")]
)
def test_splits_that_share_a_case_are_refused(tmp_path, row, what):
    files = {"a.csv": "id,input,repo\n1,ask,g", "b.csv": f"id,input,repo\n{row}"}
    message = refusal(tmp_path, files, cases="{train: a.csv, test: b.csv, group: repo}")
    assert message.startswith(f"b.csv:2: this test case shares its {what} with a.csv:2 in train")


def test_an_input_shared_under_other_columns_is_noted():
    a, b = (make_case(id, "Summarise", extra={"doc": id}) for id in "ab")
    assert "shares its input" in join_splits({"train": [a], "dev": [b]}).notes[0]


def test_given_splits_without_ids_stay_apart_and_may_be_empty(tmp_path):
    files = {"a.csv": "input\na", "b.csv": "input\nb", "c.csv": ""}
    cases = read(tmp_path, files, cases="{train: a.csv, dev: b.csv, test: c.csv}")
    assert [[case.input for case in cases.of(split)] for split in SPLITS] == [["a"], ["b"], []]
    assert cases.ids["train"] != cases.ids["dev"]
