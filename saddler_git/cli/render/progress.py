"""Progress on standard error: a live line in a terminal, plain lines elsewhere."""

from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Group, RenderableType
from rich.live import Live
from rich.spinner import Spinner
from rich.text import Text

from saddler_git.cli.render.graph import candidate_name, describe
from saddler_git.cli.render.output import console, say, say_row, text
from saddler_git.cli.render.summary import spend_against_budget
from saddler_git.engine.budget import BudgetGuard
from saddler_git.engine.progress import Progress
from saddler_git.model.candidates import Candidate
from saddler_git.model.events import Discarded, Event, Round
from saddler_git.model.facts import Chosen, Scored
from saddler_git.model.steps import Rollout, Session
from saddler_git.model.text import one_line

_LONG_BATCH = 20


class ProgressDisplay(Progress):
    def __init__(self) -> None:
        self._budget_guard: BudgetGuard | None = None
        self._activity, self._done, self._steps = "checking the set-up", 0, 0
        self._best = ""
        self._failing: set[str] = set()
        self._spinner = Spinner("dots")

    @property
    def spent(self) -> bool:
        return self._budget_guard is not None and self._budget_guard.spend.rollouts > 0

    def say(self, text: str) -> None:
        say(text, stream="err")

    def follow(self, budget_guard: BudgetGuard, best: int | None = None) -> None:
        self._budget_guard = budget_guard
        if best is not None:
            self._best = f"best: {candidate_name(best)}"

    def begin(self, activity: str, steps: int) -> None:
        self._activity, self._done, self._steps = activity, 0, steps
        if steps >= _LONG_BATCH and not console("err").is_terminal:
            self.say(f"{activity}: {steps:,} rollouts")

    def saw(self, event: Event) -> None:
        match event:
            case Session(kind="diagnose", status="declined"):
                self._note("The optimizer offered no patch.")
            case Session(kind="diagnose", status="failed"):
                self._note(f"The diagnose session failed: {event.problem}")
            case Session(status="failed") if event.kind not in self._failing:
                self._failing.add(event.kind)
                self._note(f"A rule stands in where `{event.kind}` fails: {event.problem}")
            case Rollout() | Session():
                self._done = min(self._done + 1, self._steps)
            case Discarded():
                self._note(f"Set aside: {event.reason}")
            case Round():
                for conclusion in event.conclusions:
                    self._show_conclusion(conclusion)

    def _show_conclusion(self, conclusion: object) -> None:
        match conclusion:
            case Candidate():
                line = describe(conclusion, conclusion.dev)
                say_row(Text.assemble(f"{conclusion.number:>3} ", line), stream="err")
            case Scored(candidate=number, dev=dev):
                self._note(f"{candidate_name(number).capitalize()} scores {dev.mean:.3f} on dev.")
            case Chosen(role="best", candidate=number):
                self._best = f"best: {candidate_name(number)}"

    def _note(self, line: str) -> None:
        say(f"    {one_line(line, 200)}", "dim", "err")

    def __rich__(self) -> RenderableType:
        count = f" {self._done}/{self._steps}" if self._steps > 1 else ""
        self._spinner.update(text=Text.assemble(f"{self._activity}{count}  ", (self._best, "bold")))
        if self._budget_guard is None:
            return self._spinner
        spent = spend_against_budget(self._budget_guard.spend, self._budget_guard.budget)
        return Group(self._spinner, text(f"  {spent}", "dim"))


@contextmanager
def show_progress(display: ProgressDisplay | None = None) -> Iterator[ProgressDisplay]:
    display = display or ProgressDisplay()
    if not console("err").is_terminal:
        yield display
        return
    with Live(display, console=console("err"), transient=True, redirect_stdout=False):
        yield display
