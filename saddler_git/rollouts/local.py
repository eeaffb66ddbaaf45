"""The runner protocol, on this machine."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from functools import cached_property
from pathlib import Path

from msgspec.structs import replace

from saddler_git.config.project import Project
from saddler_git.model.cases import Case
from saddler_git.model.errors import UsageError
from saddler_git.model.money import FREE
from saddler_git.model.ports import Grader, Trees
from saddler_git.model.steps import Outcome
from saddler_git.model.text import one_line, printable
from saddler_git.process.children import Children
from saddler_git.process.quotes import pieces, without_quotes
from saddler_git.process.sandbox import use_sandbox
from saddler_git.process.secrets import Secrets
from saddler_git.rollouts.blueprint import Blueprint
from saddler_git.rollouts.canary import Canary, Probe, Witness, keeps_access_times, send_canary
from saddler_git.rollouts.copies import Copies
from saddler_git.rollouts.identical_repeats import IdenticalRepeats
from saddler_git.rollouts.judges import Answer
from saddler_git.rollouts.judges.text import as_text
from saddler_git.rollouts.overlays import Overlays
from saddler_git.rollouts.preflight import Preflight
from saddler_git.rollouts.results import read_result
from saddler_git.rollouts.scoring import Scoring
from saddler_git.rollouts.snapshot import Snapshot
from saddler_git.rollouts.stage import Isolation, Ran, SetupFailed, Source, Stage
from saddler_git.rollouts.trace import STDERR, STDOUT, Record, TraceWriter, read_record, restore
from saddler_git.rollouts.workdir import Workdir

FEEDBACK_CHARACTERS = 8000


class LocalRunner:
    """A `Runner`. A `{command:}` judge runs in `seed`; a sandbox hides the `private` paths too."""

    def __init__(
        self,
        project: Project,
        trees: Trees,
        seed: str,
        *,
        private: Sequence[Path] = (),
        grader: Grader | None = None,
    ) -> None:
        self._settings, self._run, self._seed = project.settings, project.settings.run, seed
        self.sandboxed = use_sandbox(project.settings.sandbox)
        self._children, self._grader = Children(), grader
        self._blueprint = Blueprint(project, trees, self._children)
        self._isolation: Isolation = (
            Overlays(self._blueprint, private) if self.sandboxed else Copies(self._blueprint)
        )
        self._scoring = Scoring(self._run, self._isolation, seed, grader, self._children)
        self._echoes, self._witness = IdenticalRepeats(), Witness(project.scope.component)
        self._unfit: dict[str, Outcome] = {}
        """The trees that `setup` fails on."""
        self._fit: set[str] = set()
        """Those that it has worked on, so that a later failure is none of theirs."""

    def check(self) -> None:
        """Raise `UsageError` for what would go wrong, as far as that shows without running."""
        with self._on_disk():
            Preflight(self._blueprint, self._seed).check(sandboxed=self.sandboxed)

    def run(self, tree: str, case: Case, repeat: int, trace: Path) -> Outcome:
        if refusal := self._scoring.refusal(case) or self._unfit.get(tree):
            return refusal
        with self._on_disk(), self._workdir(case) as workdir:
            laid = Snapshot(workdir.work)
            watch = self._witness.wants_to_watch()
            try:
                with self._isolation.stage(Source(tree, "agent"), watch=watch) as stage:
                    self._fit.add(tree)
                    ran = self._agent(stage, case, repeat, workdir)
                    self._witness.saw(stage.watched, read := stage.read())
            except SetupFailed as failure:
                return self._without_setup(tree, failure)
            record = self._keep(ran, repeat, workdir, laid, trace)
            spent = read_result(workdir.out).usage.priced(self._run.price)
            if ran.is_outage(self._run.retry_on, stdout_too=self._run.judge != "exit-code"):
                return Outcome("outage", None, record.failure, spent, ran.exit.seconds)
            outcome = self._score(record, Answer(case, repeat, ran.stdout, workdir))
            if outcome.status == "scored":
                self._echoes.hear(tree, case.id, repeat, trace)
            usage = spent + outcome.usage
            return replace(outcome, usage=usage, seconds=ran.exit.seconds, witnessed=bool(read))

    def rescore(self, case: Case, trace: Path) -> Outcome | None:
        """The outcome's usage is the judge's alone."""
        record = read_record(trace)
        if record is None or STDOUT in record.notes or not (trace / STDOUT).is_file():
            return None
        with self._on_disk(), self._workdir(case) as workdir:
            if self._scoring.reads_files(record) and not restore(trace, record, workdir):
                return None
            answer = Answer(case, record.repeat, (trace / STDOUT).read_bytes(), workdir)
            return self._scoring.refusal(case) or self._score(record, answer)

    def verify(self, tree: str) -> str | None:
        with self._on_disk():
            if not (failure := self._settings.verify and self._verify(tree)):
                return None
            # The optimizer will read this.
            cause, _, output = self._storable(failure).partition("\n")
            protected = pieces(self._blueprint.protected_lines(tree))
            output = without_quotes(output, protected, "[a line of a protected file]")
            return f"{cause}\n{output}".strip()

    def prove(self, case: Case, repeat: int) -> Outcome | None:
        canary = self.canary(case, repeat)
        canary.enforce()
        return canary.paid

    def canary(self, case: Case, repeat: int = 0) -> Canary:
        """Which components the agent uses. `case` is run only if no rollout has shown any."""
        if seen := self._witness.testimony():
            return seen
        with self._on_disk():
            return send_canary(
                self._blueprint.harness(self._seed),
                lambda broken: self._probe(case, repeat, broken),
                sighted=keeps_access_times(self._children.scratch.make()),
            )

    def close(self) -> None:
        self._children.stop()
        if self._grader:  # First, or the rollouts that it holds would be waited for.
            self._grader.close()
        self._children.close()

    def _verify(self, tree: str) -> str | None:
        try:
            with self._isolation.stage(Source(tree, "verify")) as stage:
                for command in self._settings.verify:
                    if (ran := stage.run(command, self._run.timeout)).failed:
                        shown = command if isinstance(command, str) else " ".join(command)
                        return ran.failure(f"`{one_line(shown)}`", both=True)
        except SetupFailed as failure:
            return str(failure)
        return None

    def _agent(self, stage: Stage, case: Case, repeat: int, workdir: Workdir) -> Ran:
        assert self._run.command is not None, "an adapter is turned into a command before this"
        text = "" if case.input is None else as_text(case.input)
        return stage.run(
            self._run.command,
            self._run.timeout,
            stdin=text.encode(errors="replace"),
            variables=workdir.present(replace(case, files=None), repeat, whole=not self._run.judge),
            shared=workdir.path,
        )

    def _keep(self, ran: Ran, repeat: int, workdir: Workdir, laid: Snapshot, trace: Path) -> Record:
        """Before the judge runs, since what that writes may give the answer away."""
        failure = self._storable(ran.failure("The command")) if ran.failed else ""
        record = Record(
            repeat=repeat, exit_code=ran.exit.code, timed_out=ran.exit.timed_out, failure=failure
        )
        writer = TraceWriter(trace, self._secrets)
        writer.write(STDOUT, ran.stdout)
        writer.write(STDERR, ran.stderr)
        writer.add_out(workdir.out)
        writer.add_work(laid)
        writer.finish(record)
        return record

    def _score(self, record: Record, answer: Answer) -> Outcome:
        outcome = self._scoring.score(record, answer)
        return replace(outcome, feedback=self._storable(outcome.feedback))

    def _probe(self, case: Case, repeat: int, broken: tuple[str, ...]) -> Probe:
        source = Source(self._seed, "agent", broken)
        try:
            with self._workdir(case) as workdir, self._isolation.stage(source, watch=True) as stage:
                ran = self._agent(stage, case, repeat, workdir)
                spent, read = read_result(workdir.out).usage, stage.read()
        except SetupFailed as failure:
            return Probe(failure.read)
        if ran.failed and not (ran.exit.timed_out or spent.usd or spent.tokens):
            return Probe(read)
        usage = spent.priced(self._run.price)
        return Probe(
            read, Outcome("invalid", None, "Run on broken files.", usage, ran.exit.seconds)
        )

    def _without_setup(self, tree: str, failure: SetupFailed) -> Outcome:
        """No score, not 0: a parent that failed to install must not make its child look good."""
        cause = self._storable(str(failure))
        if tree in self._fit or failure.ran.is_outage(self._run.retry_on):
            return Outcome("outage", feedback=cause, usage=FREE)
        if tree == self._seed:
            raise UsageError(
                cause, "Make it work in a fresh clone, or add what it lacks to `run.link`."
            )
        return self._unfit.setdefault(tree, Outcome("invalid", feedback=cause, usage=FREE))

    @cached_property
    def _secrets(self) -> Secrets:
        blueprint = self._blueprint
        return Secrets(blueprint.env, (blueprint.root / link.name for link in blueprint.links))

    def _storable(self, text: str) -> str:
        text = printable(self._secrets.mask(text))
        return text if len(text) <= FEEDBACK_CHARACTERS else text[: FEEDBACK_CHARACTERS - 1] + "…"

    @contextmanager
    def _workdir(self, case: Case) -> Iterator[Workdir]:
        with self._children.scratch.folder() as folder:
            workdir = Workdir(folder)
            workdir.lay(case)
            yield workdir

    def _on_disk(self) -> AbstractContextManager[None]:
        return self._children.on_disk("A rollout's files could not be made or read")
