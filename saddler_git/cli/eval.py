"""`git saddler eval`."""

import click

from saddler_git.cli.measuring_options import fresh_option, worktree_option
from saddler_git.cli.options import jobs_option, json_option, with_budget, with_store
from saddler_git.cli.render.inputs import preview
from saddler_git.cli.render.output import describe_spend, print_json, print_table, say
from saddler_git.cli.render.progress import show_progress
from saddler_git.commands.eval import CaseScore, EvalOptions, evaluate
from saddler_git.engine.store import RunStore
from saddler_git.model.cases import SPLITS, Split
from saddler_git.model.metrics import format_metric
from saddler_git.model.money import Budget
from saddler_git.model.text import counted, one_line

_ROWS = 30


@click.command("eval")
@click.argument("revision", metavar="[REV]", default="HEAD")
@click.option("--split", type=click.Choice(SPLITS), default="dev", help="By default dev.")
@worktree_option
@fresh_option
@jobs_option
@with_budget
@json_option
@with_store
def eval_command(
    store: RunStore,
    revision: str,
    split: Split,
    worktree: bool,
    fresh: bool,
    jobs: int | None,
    budget: Budget,
    as_json: bool,
) -> None:
    """Score one candidate or revision on one split.

    Rollouts that an earlier `eval` paid for are reused. A look at `test` unseals that split.
    """
    with show_progress() as display:
        options = EvalOptions(revision, split, budget, jobs, worktree, fresh)
        result = evaluate(store, options, display)
    if as_json:
        return print_json(result)
    if imperfect := [case for case in result.cases if case.score != 1]:
        print_table(("case", ">score", "input", "feedback"), map(_row, imperfect[:_ROWS]))
        if imperfect[_ROWS:]:
            say(f"… and {len(imperfect) - _ROWS:,} more below 1; `--json` lists all.")
        say()
    invalid = f", {result.invalid} invalid and scored 0" if result.invalid else ""
    cases = counted(len(result.cases), f"{split} case")
    say(f"{result.commit[:7]} scores {result.score:.3f} on {cases}{invalid}.", "bold")
    for name, mean in result.metrics.items():
        say(f"Metric {name}: {format_metric(mean)}")
    say(f"Spent: {describe_spend(result.spend)}.")


def _row(case: CaseScore) -> tuple[str, ...]:
    score = "invalid" if case.score is None else f"{case.score:.2f}"
    return case.id, score, preview(case.input), one_line(case.feedback, 120)
