"""The one place where errors become messages and exit codes."""

import logging
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import NoReturn

import click

from saddler_git.cli.output import complain
from saddler_git.model.errors import SaddlerError, UsageError

INTERRUPTED = 130


class _Warnings(logging.Handler):
    """Each is shown once."""

    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self._seen: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        if (text := record.getMessage()) not in self._seen:
            self._seen.add(text)
            complain("warning", "yellow", text)


@contextmanager
def as_messages(notes: Mapping[str, str]) -> Iterator[None]:
    """A command that is not resumed by repeating it leaves a note, `resume`, of how it is."""
    logging.getLogger("saddler_git").addHandler(_Warnings())
    logging.getLogger().addHandler(logging.NullHandler())  # libraries keep their logs to themselves
    try:
        yield
    except SaddlerError as error:
        resume = notes.get("resume", "") if error.exit_code == SaddlerError.exit_code else ""
        complain("error", "red", f"{error}\n{resume}".strip())
        sys.exit(error.exit_code)
    except KeyboardInterrupt:
        resume = notes.get("resume", "Repeat the command to resume.")
        complain("interrupted", "yellow", f"What was paid for is kept. {resume}")
        sys.exit(INTERRUPTED)
    except BrokenPipeError:
        raise  # click ends quietly
    except OSError as error:
        complain("error", "red", f"{error}\nMend that and repeat the command. Paid work is kept.")
        sys.exit(SaddlerError.exit_code)


def misused(error: click.ClickException) -> NoReturn:
    """Click's own advice is `--help`, which git sends to a manual page that may not be found."""
    if isinstance(error, click.exceptions.NoArgsIsHelpError):
        error.show()
    else:
        context = error.ctx if isinstance(error, click.UsageError) else None
        command = context.command_path if context else "git saddler"
        complain("error", "red", f"{error.format_message()}\nSee `{command} -h`.")
    sys.exit(UsageError.exit_code)
