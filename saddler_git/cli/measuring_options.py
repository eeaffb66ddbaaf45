"""Options that `eval`, `test`, `accept` and `pr` share."""

from collections.abc import Callable

import click

from saddler_git.cli.options import Handler, NumberType
from saddler_git.model.errors import UsageError
from saddler_git.stats.rules import Rule

fresh_option = click.option("--fresh", is_flag=True, help="Reuse no stored rollout.")
worktree_option = click.option(
    "--worktree", is_flag=True, help="Measure uncommitted changes too. The index is not touched."
)
margin_option = click.option(
    "--margin",
    type=NumberType(float, "a number of points from 0 to 100", lambda number: 0 <= number <= 100),
    metavar="POINTS",
    help="With no-net-loss, accept only once a loss of this size is ruled out.",
)


def check_margin(rule: Rule, margin: float | None) -> None:
    if margin is not None and rule != "no-net-loss":
        raise UsageError(
            f"`--margin` does not apply to the rule `{rule}`.", "Add `--rule no-net-loss`."
        )


def env_option(text: str) -> Callable[[Handler], Handler]:
    return click.option(
        "--env", metavar="NAME=VALUE", multiple=True, callback=_parse_env, help=text
    )


def _parse_env(
    ctx: click.Context, param: click.Parameter, given: tuple[str, ...]
) -> dict[str, str]:
    parts = [each.partition("=") for each in given]
    if not all(name.isidentifier() and equals for name, equals, _ in parts):
        raise click.BadParameter("write it as NAME=VALUE.")
    return {name: value for name, _, value in parts}
