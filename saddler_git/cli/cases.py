"""`git saddler cases`."""

import click

from saddler_git.cli.main import config_option


@click.group()
@config_option
def cases() -> None:
    """Look at the cases, and find the bad ones. Nothing here is paid for."""
