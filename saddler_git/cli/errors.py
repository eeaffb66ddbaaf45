"""The one place where errors become messages and exit codes."""

import logging
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import NoReturn

import click

from saddler_git.cli.render.output import print_problem
from saddler_git.model.errors import SaddlerError, UsageError
from saddler_git.process.disk import reason

INTERRUPTED = 130


class _WarningHandler(logging.Handler):
    """Prints each distinct warning once."""

    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self._seen: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        if (text := record.getMessage()) not in self._seen:
            self._seen.add(text)
            print_problem("warning", "yellow", text)


@contextmanager
def errors_as_messages(meta: Mapping[str, str]) -> Iterator[None]:
    """A command that cannot be resumed by repeating it puts its own advice in `meta["resume"]`."""
    logging.getLogger("saddler_git").addHandler(_WarningHandler())
    logging.getLogger().addHandler(logging.NullHandler())  # hides the logs of libraries
    try:
        yield
    except SaddlerError as error:
        resume = meta.get("resume", "") if error.exit_code == SaddlerError.exit_code else ""
        print_problem("error", "red", f"{error}\n{resume}".strip())
        sys.exit(error.exit_code)
    except KeyboardInterrupt:
        resume = meta.get("resume", "Repeat the command to resume.")
        print_problem("interrupted", "yellow", f"What was paid for is kept. {resume}")
        sys.exit(INTERRUPTED)
    except OSError as error:
        remedy = "Mend that and repeat the command. Paid work is kept."
        print_problem("error", "red", f"{reason(error)}\n{remedy}")
        sys.exit(SaddlerError.exit_code)


def exit_with_usage_error(error: click.ClickException) -> NoReturn:
    """Points to `-h`, because git turns `--help` into a manual page that may be missing."""
    if isinstance(error, click.exceptions.NoArgsIsHelpError):
        error.show()
    else:
        context = error.ctx if isinstance(error, click.UsageError) else None
        command = context.command_path if context else "git saddler"
        print_problem("error", "red", f"{error.format_message()}\nSee `{command} -h`.")
    sys.exit(UsageError.exit_code)
