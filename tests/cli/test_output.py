import json

import click
import pytest
from click.testing import CliRunner

from saddler_git.cli.main import saddler
from saddler_git.cli.options import suggested_command
from saddler_git.cli.render import output
from saddler_git.cli.render.inputs import preview

CONTEXT = click.Context(saddler)


@pytest.fixture
def terminal(monkeypatch):
    for name, value in {"TTY_COMPATIBLE": "1", "COLUMNS": "30"}.items():
        monkeypatch.setenv(name, value)
    output.console.cache_clear()
    yield
    output.console.cache_clear()


def test_folding_keeps_the_indent_and_never_breaks_a_command_or_a_path(terminal, capsys):
    path = "/a/rather-long" * 3
    output.say(f"  To go on from here, run `git saddler fetch --as x` in {path} again.")
    lines = ["To go on from here, run", "`git saddler fetch --as x`", "in", path, "again."]
    assert capsys.readouterr().out == "".join(f"  {line}\n" for line in lines)


def test_a_table_has_no_empty_column(terminal, capsys):
    output.print_table(("stage", "model", ">cost"), [("dev", "", "$1")])
    assert click.unstyle(capsys.readouterr().out) == "stage  cost\ndev      $1\n"


def test_json_keeps_any_text_and_sends_no_control_to_a_terminal(capsys):
    texts = ["\x9b2J\x7f\u202e", "caf\udce9.txt", "café"]
    output.print_json({"texts": texts})
    printed = capsys.readouterr().out
    assert json.loads(printed) == {"texts": texts} and printed.replace("\n", "").isprintable()


def test_a_preview_tells_apart_inputs_that_start_alike():
    shown = preview("What did Design spend\non travel in January?")
    assert shown == "What did Design s…travel in January?"
    assert [preview(each) for each in (None, {"a": "é"})] == ["", '{"a": "é"}']


def test_a_suggested_command_stays_on_the_same_run_and_settings():
    with click.Context(saddler) as context:
        context.params["run"], context.meta["config"] = "old", "my agent.yaml"
        assert suggested_command("log") == "git saddler log --run old --config 'my agent.yaml'"


@pytest.mark.parametrize("name", saddler.list_commands(CONTEXT))
def test_help_fits_a_terminal_and_explains_each_option_in_words(name):
    command = saddler.get_command(CONTEXT, name)
    shown = CliRunner().invoke(command, ["--help"]).output
    assert max(map(len, shown.splitlines())) <= 80 and "x>" not in shown and "<=x" not in shown
    assert all(option.help for option in command.params if isinstance(option, click.Option))
