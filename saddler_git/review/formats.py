"""A review in words, as Markdown and as JUnit XML."""

import re
from collections.abc import Iterator
from itertools import islice
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from saddler_git.model.text import counted, one_line, printable
from saddler_git.review.markdown import escape, table
from saddler_git.review.result import Review
from saddler_git.stats.acceptance import UNBOUNDED

ROWS = 50
_JUNIT = {"failed": "failure", "undecided": "error", "skipped": "skipped", "manual": "skipped"}


def headline(review: Review) -> str:
    subject = f"{review.head[:7]} against {review.base[:7]}"
    margin = "" if review.margin is None else f" with a margin of {review.margin:g} points"
    return f"{review.verdict.capitalize()}: {subject}, by the rule `{review.rule}`{margin}."


def summary_lines(review: Review) -> Iterator[str]:
    """The sentences that follow the tables of gates and cases."""
    if review.env:
        variables = ", ".join(f"{name}={one_line(value)}" for name, value in review.env.items())
        yield f"Only the change was run with {variables}."
    if review.base_score is not None and review.head_score is not None:
        measured = f"{counted(len(review.cases), 'case')}, {counted(review.pairs, 'pair')}"
        yield f"Score: {review.base_score:.3f} -> {review.head_score:.3f} ({measured})."
    if review.interval and review.interval != UNBOUNDED:
        low, high = (f"{100 * bound:+.1f}" for bound in review.interval)
        yield f"The net difference on these cases is between {low} and {high} points."
    for name, means in islice(review.metrics.items(), ROWS):
        yield f"Metric {name}: {means}."
    if review.base_score == review.head_score == 0:
        yield "Every rollout scored 0, so no drop could show. Try `git saddler doctor`."
    if review.dropped:
        yield f"Left out: {counted(review.dropped, 'pair')} with no valid score for the base."
    if review.invalid:
        yield f"Scored 0: {counted(review.invalid, 'invalid rollout')} of the change."
    yield from review.notes
    if review.verdict == "inconclusive" and review.limit:
        yield f"Raise `--{review.limit}` to look further. What was paid for is reused."


def as_markdown(review: Review) -> str:
    gates = ((gate.name, gate.status, gate.reason) for gate in review.gates)
    parts = [f"## {headline(review)}", table(("Gate", "Result", "Why"), gates)]
    if flips := review.flips():
        parts.append(table(("Change", "Case", "Before", "After"), flips[:ROWS]))
        parts += [f"And {len(flips) - ROWS:,} more."] if flips[ROWS:] else []
    return "\n\n".join([*parts, *map(escape, summary_lines(review))]) + "\n"


def as_junit(review: Review) -> str:
    """A test for each gate, and one for each case that is shown to have changed.

    A regressed case fails only if the change is rejected, since some rules allow regressions.
    """
    suite = Element("testsuite", name="git saddler accept")
    for gate in review.gates:
        _add_test(suite, "gates", gate.name, _JUNIT.get(gate.status), gate.reason)
    for word, case, before, after in review.flips():
        failed = word == "regressed" and review.verdict == "rejected"
        _add_test(
            suite, "cases", case, "failure" if failed else None, f"{word}: {before} -> {after}"
        )
    suite.set("tests", str(len(suite)))
    for total, tag in (("failures", "failure"), ("errors", "error"), ("skipped", "skipped")):
        suite.set(total, str(len(suite.findall(f"testcase/{tag}"))))
    root = Element("testsuites")
    root.append(suite)
    indent(root)
    # XML does not allow U+FFFE and U+FFFF.
    xml = re.sub("[\ufffe\uffff]", "\N{REPLACEMENT CHARACTER}", tostring(root, "unicode"))
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{xml}\n'


def _add_test(suite: Element, group: str, name: str, problem: str | None, text: str) -> None:
    test = SubElement(suite, "testcase", classname=group, name=one_line(name))
    if problem:
        SubElement(test, problem, message=one_line(text)).text = printable(text)
    else:
        SubElement(test, "system-out").text = printable(text)
