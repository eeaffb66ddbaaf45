"""Run one test, and score it. Runs under the suite's Python."""

from __future__ import annotations

import re
from dataclasses import replace
from typing import Any

import pytest

from saddler_git.adapters.pytest.tests import InProcess, name_of, source_of
from saddler_git.adapters.rollout import Result, case, exit_now, finish

# A longer traceback would show decorators, and so the parameters of other cases.
_ARGS = ("-q", "--tb=short", "--capture=no", "--color=no")


class SingleTest:
    """A pytest plug-in that selects one test and records its result."""

    def __init__(self, name: str, source: str | None, retry_on: list[str]) -> None:
        self._name, self._source, self._retry_on = name, source, retry_on
        self._reports: list[Any] = []
        self._outage = ""
        self.crashed = False

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        items[:] = [t for t in items if name_of(t) == self._name and source_of(t) == self._source]

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if not report.passed:
            self._reports.append(report)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self._reports.append(report)

    def pytest_exception_interact(self, call: pytest.CallInfo[object]) -> None:
        # Skip failed assertions: they quote the agent's output, which may contain "429".
        if call.excinfo and not call.excinfo.errisinstance((AssertionError, pytest.fail.Exception)):
            error = call.excinfo.exconly()
            self.crashed |= call.when == "call"
            if any(re.search(pattern, error, re.IGNORECASE) for pattern in self._retry_on):
                self._outage = error

    def result(self) -> Result:
        recorded = dict(p for r in self._reports for p in getattr(r, "user_properties", ()))
        verdict = self._verdict(recorded.get("score", 1.0))
        feedback = f"{recorded.get('feedback', '')}\n{verdict.feedback}".strip()
        cost, tokens = recorded.get("cost_usd"), recorded.get("tokens")
        return replace(verdict, feedback=feedback, cost_usd=cost, tokens=tokens)

    def _verdict(self, full_marks: float) -> Result:
        if self._outage:
            return Result(feedback=self._outage, outage=True)
        for report in self._reports:
            if _passed(report):
                continue
            expected_to_fail = hasattr(report, "wasxfail")
            if report.skipped and not expected_to_fail:
                return Result(feedback=f"The test did not run. {report.longrepr[2]}")
            if report.when == "call":
                return Result(0.0, report.longreprtext)
            return Result(feedback=f"The test failed in {report.when}:\n{report.longreprtext}")
        if any(report.when == "call" for report in self._reports):
            return Result(full_marks)
        return Result(
            feedback=f"pytest did not run {self._name}, or this revision has another version of it."
            " Commit changes to the suite, and start a new run."
        )


def _passed(report: Any) -> bool:
    """A strict `xfail` that the agent now passes is a gain, though pytest reports a failure."""
    return bool(report.passed) or report.longreprtext.startswith("[XPASS(strict)]")


def main(args: list[str], retry_on: list[str]) -> None:
    test = case()
    plugin = SingleTest(test["id"], test["expected"]["test"], retry_on)
    pytest.main([*args, *_ARGS, test["id"].partition("::")[0]], plugins=[InProcess(), plugin])
    result = plugin.result()
    if plugin.crashed and not result.outage:
        # The score is still 0. But a crash that hits every test, like a bad API key, stops the run.
        result.save()
        exit_now(1, result.feedback)
    finish(result)
