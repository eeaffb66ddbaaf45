"""Replace `run.adapter` with a plain command, so that no other code has to know of adapters."""

from dataclasses import dataclass, replace
from typing import get_args

import msgspec

from saddler_git.adapters.adapter import Adapter, Suite
from saddler_git.config.cases import join_splits, load_cases, split_cases
from saddler_git.config.plugins import load_plugin
from saddler_git.config.project import Project
from saddler_git.config.settings import BatchRunSettings, CustomJudge, Settings, TextJudge
from saddler_git.config.text import listing, quote
from saddler_git.model.cases import SPLITS, Case, Cases
from saddler_git.model.errors import UsageError


@dataclass(frozen=True)
class Adapted:
    project: Project
    """Has a `run.command` and no `run.adapter`, and its scope protects the cases' fixtures."""
    cases: Cases
    guidance: str = ""
    identity: object = None
    """Replaces an adapter's command and judge in cache keys. None if there is no adapter."""


def adapt(project: Project) -> Adapted:
    run = project.settings.run
    if run.adapter is None:
        cases = load_cases(project)
        return Adapted(project.with_fixtures(cases), cases)
    if run.judge is not None:
        cause = f"the adapter {quote(run.adapter)} decides how cases are scored"
        raise project.document.place("run", "judge").error(cause, "Remove `run.judge`.")
    adapter: Adapter = load_plugin("adapters", run.adapter)(project)
    suite = adapter.suite()
    if suite.batch and run.capture != "none":
        cause = f"the adapter {quote(run.adapter)} runs many cases in one process, whose calls mix"
        raise project.document.place("run", "capture").error(cause, "Remove `run.capture`.")
    cases = _choose(project, suite)
    plain = replace(project, settings=_plain(project.settings, suite))
    identity = {"adapter": run.adapter, "version": suite.version, "options": run.options}
    return Adapted(plain.with_fixtures(cases), cases, suite.guidance, identity)


def _choose(project: Project, suite: Suite) -> Cases:
    """Split the suite's cases. The `cases` setting may select them by id and assign splits."""
    if not suite.cases:
        place = project.document.place("run", "adapter")
        raise place.error("the adapter found no cases", "Check `run.options`.")
    if not project.settings.cases.sources:
        return split_cases(suite.cases)
    rows, offered = load_cases(project), {case.id: case for case in suite.cases}
    if missing := [row.id for row in rows.of(*SPLITS) if row.id not in offered]:
        raise project.document.place("cases").error(
            f"the adapter has no case {listing(missing, 3)}",
            f"With an adapter, `cases` lists ids such as {quote(suite.cases[0].id)}.",
        )
    chosen = {split: [_marked(offered[row.id], row) for row in rows.of(split)] for split in SPLITS}
    if project.settings.cases.source is None:
        return join_splits(chosen, rows.notes)
    return split_cases((case for split in SPLITS for case in chosen[split]), rows.notes)


def _marked(case: Case, row: Case) -> Case:
    group, must_pass = row.group or case.group, row.must_pass or case.must_pass
    return msgspec.structs.replace(case, group=group, must_pass=must_pass)


def _plain(settings: Settings, suite: Suite) -> Settings:
    run = msgspec.structs.replace(
        settings.run,
        adapter=None,
        options={},
        command=tuple(suite.command),
        judge=_judge(suite),
        env={**suite.env, **settings.run.env},
    )
    if suite.batch:
        run = BatchRunSettings(**msgspec.structs.asdict(run))
    protected = (*settings.protected, *suite.protected)
    return msgspec.structs.replace(settings, run=run, protected=protected)


def _judge(suite: Suite) -> TextJudge | CustomJudge | None:
    if suite.judge is None:
        return None
    if not isinstance(suite.judge, str):
        return CustomJudge(command=tuple(suite.judge))
    names: tuple[TextJudge, ...] = get_args(TextJudge)
    for name in names:
        if name == suite.judge:
            return name
    cause = f"The adapter asks for the judge {quote(suite.judge)}, which does not exist."
    raise UsageError(cause, f"It must give a list of arguments, or one of {listing(names)}.")
