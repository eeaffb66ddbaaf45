"""Messages for files that could not be written or read."""

import shutil
from pathlib import Path

from saddler_git.model.errors import Unfinished


def disk_failure(failure: str, error: OSError, place: str | Path) -> Unfinished:
    """`place` names the folder that the files were in."""
    remedy = f"Check free space under {place}, then repeat the command."
    return Unfinished(f"{failure}: {reason(error)}.", remedy)


def reason(error: OSError) -> str:
    """The error as text. Copying a folder raises a list of errors, of which this is the first."""
    if isinstance(error, shutil.Error) and isinstance(failures := error.args[0], list):
        _source, _destination, why = failures[0]
        return str(why)
    return str(error)
