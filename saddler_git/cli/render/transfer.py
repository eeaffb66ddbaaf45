"""What a `push` or a `fetch` moved, as one sentence."""

from saddler_git.cli.render.graph import candidate_name
from saddler_git.commands.transfer import Transfer
from saddler_git.model.text import counted


def describe_transfer(transfer: Transfer) -> str:
    counts = (transfer.events, "new event"), (transfer.traces, "trace")
    news = " and ".join(counted(*count) for count in counts if count[0]) or "nothing new"
    best = candidate_name(transfer.best_candidate)
    return f"{news}; {counted(transfer.candidates, 'candidate')}, best is {best}."
