import os
import random
import re
import shutil
from contextlib import contextmanager
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from saddler_git.engine.store import RunStore
from saddler_git.model.candidates import Candidate, Lesson, Score
from saddler_git.model.comparison import compare
from saddler_git.model.events import Discarded
from saddler_git.model.facts import Attacked, Chosen, Sighted
from saddler_git.model.money import Budget
from saddler_git.model.steps import Trial
from saddler_git.review.report.graph import draw
from saddler_git.review.report.page import DIFF_CHARACTERS, render
from saddler_git.review.report.timeline import Timeline
from tests.support.memory_lab import MemoryLab, world
from tests.support.offline import offline
from tests.support.team import toy_run

BROWSER = shutil.which("google-chrome") or shutil.which("chromium")
QUIET = "--disable-gpu --disable-quic --disable-background-networking --disable-component-update"
HOSTILE = (
    "</script></title></pre><img src=x.png onerror=alert(1)><script>alert(1)</script>"
    "\"' onmouseover=alert(1) <!-- {{ 7 * 7 }} &amp;"
)
FIRST_CELL = """(canvas) => {
    const pen = new OffscreenCanvas(1, 1).getContext("2d");
    pen.drawImage(canvas, -245, -115);
    return String(pen.getImageData(0, 0, 1, 1).data);
}"""


class Lab(MemoryLab):
    """Each call plays one round of a search, with the scores that it is given."""

    def __init__(self, cases):
        super().__init__(world(train=1, dev=1), Budget())
        self._splits = dict.fromkeys(cases, "train")

    def outcome(self, trial):
        return self.scores[trial.case], "", None

    def measure(self, tree, scores):
        self.scores, repeat = scores, self.fresh()
        return self.run([Trial(tree, case, repeat) for case in scores], "survey")

    def fetch_target(self, number, scores):
        self.last = self.measure(self.history.candidates[number].tree, scores)
        self.end_round()

    def child(self, parent, scores, roles=("head", "best"), title="Patch", **fields):
        tree = self.tree([str(len(self.history.candidates))])
        child = Candidate(
            tree=tree,
            parents=(parent,),
            operation="patch",
            verdict="accepted" if roles else "rejected",
            title=title,
            train=compare(self.last, self.measure(tree, scores), 1),
            **fields,
        )
        number = self.commit(child).number
        self.record(*(Chosen(role, number) for role in roles))
        self.end_round()

    def page(self, diffs=()):
        return render(self.history, self.events, dict(diffs))


def text_of(page, tile):
    html = re.search(rf'id="{tile}">(.*?)</div>', page, re.DOTALL)[1]
    return " ".join(re.sub("<.*?>", "", html).split())


def test_the_train_curve_follows_the_working_harness():
    lab = Lab("abcd")
    lab.fetch_target(0, {"a": 0, "b": 0, "c": 1, "d": 1})
    lab.child(0, {"a": 1, "b": 1}, roles=())
    lab.child(0, {"a": 1, "b": None})
    lab.record(Chosen("head", 0))
    lab.end_round()
    timeline = Timeline(lab.history, lab.events)
    assert timeline.train == [(50, 0.5), (75, 0.5), (100, 0.75), (100, 0.5)]
    assert timeline.created_at == {0: 0, 1: 75, 2: 100}
    assert timeline.ticks[0] == "$0"
    page = lab.page()
    assert "optimistic 0.500 → 0.750 Seed against best on 4 train cases" in text_of(page, "search")
    assert "Not measured No gain is claimed" in text_of(page, "test")


def test_a_discarded_score_is_not_drawn():
    lab = Lab("ab")
    rollouts = lab.measure(lab.history.seed.tree, {"a": 1, "b": 0})
    lab._write(Discarded((rollouts[1].key,), "the set-up was broken"))
    lab.end_round()
    assert Timeline(lab.history, lab.events).train == [(100, 1)]


def test_no_edge_passes_through_a_stranger():
    dice = random.Random(1)
    parents = [tuple({dice.randrange(n) for _ in range(dice.randint(1, 2))}) for n in range(1, 80)]
    fields = {"tree": "", "operation": "merge", "verdict": "accepted", "title": ""}
    candidates = [Candidate(number=n, parents=p, **fields) for n, p in enumerate([(), *parents])]
    xs = [x for x, _ in draw(candidates).nodes]
    for child in candidates:
        assert all(xs[p] not in xs[p + 1 : child.number] for p in child.parents)


def test_the_command(tmp_path_factory, tmp_path):
    toy = toy_run(tmp_path_factory, tmp_path)
    before = toy.checkout()
    with RunStore.find(toy.path / "saddler.yaml").journal().locked():
        result = toy.json("test")
        page = Path(toy.saddler("report").stdout.strip()).read_text()
    assert toy.checkout() == before
    assert "Still running" in page
    assert f"{result['seed_score']:.3f} → {result['best_score']:.3f}" in text_of(page, "test")
    assert "on dev" in text_of(page, "search")
    assert set(re.findall(r'"added">\+know (\w+)', page)) == toy.known("saddler/run-1/best")

    assert toy.json("report", "../run.html")["path"] == str(tmp_path.resolve() / "run.html")
    assert "is not a report" in toy.saddler("report", "prompt.md", code=2).stderr
    toy.saddler("report", "../run.html")
    (tmp_path / "index.html").write_text("<!doctype html>\n<title>Our agent</title>\n")
    assert "is not a report" in toy.saddler("report", "../index.html", code=2).stderr
    assert "Cannot write" in toy.saddler("report", "no/run.html", code=2).stderr
    assert toy.checkout() == before


@pytest.mark.skipif(not BROWSER, reason="needs chromium or google-chrome")
@offline
def test_in_a_browser(tmp_path):
    """One test, since the browser's start is most of its cost."""
    with sync_playwright() as playwright:
        env = os.environ | {"TMPDIR": "/tmp"}  # it makes a socket there, whose path must be short
        browser = playwright.chromium.launch(executable_path=BROWSER, args=QUIET.split(), env=env)
        for check in (an_empty_run, hostile_text, a_long_run):
            check(lambda html: opened(browser, tmp_path / "report.html", html))
        browser.close()


@contextmanager
def opened(browser, file, html):
    file.write_text(html)
    page, events = browser.new_page(), []
    for kind in ("request", "console", "pageerror", "dialog"):
        page.on(kind, lambda event: events.append(getattr(event, "url", None) or str(event)))
    page.goto(file.as_uri())
    yield page
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    assert events == [file.as_uri()]
    page.close()


def an_empty_run(show):
    with show(Lab("").page()) as page:
        expect(page.locator("#cases")).to_contain_text("No case has been run yet")
        expect(page.locator("article")).to_contain_text("Candidate 0")


def hostile_text(show):
    lab = Lab([HOSTILE])
    lab.fetch_target(0, {HOSTILE: 0})
    lab.record(Sighted(HOSTILE, HOSTILE, lab.last[0].key), Attacked(HOSTILE, (HOSTILE,), 1))
    told = dict.fromkeys(("title", "diagnosis", "explanation", "pattern", "reason"), HOSTILE)
    lessons = (Lesson(HOSTILE), Lesson("\x1b[2J\u202e\ud800"))
    lab.child(0, {HOSTILE: 1}, lessons=lessons, dev=Score(1, 1), **told)
    html = lab.page({1: f"diff --git a/x b/x\n--- a/x\n@@ -1 +1 @@\n--- gone\n+{HOSTILE}\n"})
    assert "default-src &#39;none&#39;" in html
    assert "unsafe" not in html
    with show(html) as page:
        assert page.locator("img, [onmouseover]").count() == 0
        assert page.locator("script").count() == 2
        shown = page.locator("#candidate-1").inner_text()
        assert shown.count(HOSTILE[:100]) == 8
        assert "�[2J��" in shown
        expect(page.locator(".removed")).to_have_text("--- gone")
        page.locator("canvas").hover(position={"x": 245, "y": 135})
        expect(page.locator("#cell")).to_contain_text(HOSTILE[:100])
        expect(page.locator("#cell")).to_contain_text("on candidate 1: 1 in 1 rollout")
        page.click("#row-0")
        expect(page.locator("#candidate-0")).to_be_visible()
        expect(page.locator("#candidate-1")).to_be_hidden()

        for scheme, failed in (("light", "184,47,60,255"), ("dark", "255,123,123,255")):
            page.emulate_media(color_scheme=scheme)
            while page.locator("canvas").evaluate(FIRST_CELL) != failed:
                page.wait_for_timeout(20)
        page.set_viewport_size({"width": 400, "height": 700})


def a_long_run(show):
    lab = long_run()
    html = lab.page(dict.fromkeys(range(1, 501), f"+{'long ' * 40}\n" * 500))
    assert len(html) < DIFF_CHARACTERS + 1_500_000
    with show(html) as page:
        expect(page.locator("#row-500")).to_have_attribute("aria-current", "true")
        expect(page.locator("#candidate-500")).to_contain_text("The diff is cut short")
        page.evaluate("document.getElementById('grid').scrollTo(1e6, 1e6)")
        box = page.locator("canvas").bounding_box()
        page.locator("canvas").hover(position={"x": box["width"] - 9, "y": box["height"] - 9})
        expect(page.locator("#cell")).to_have_text("case-4999 (train) on candidate 500: not run")
        page.locator("canvas").click(position={"x": 9, "y": box["height"] - 27})
        expect(page.locator("#candidate-499")).to_be_visible()


def long_run():
    cases, dice = [f"case-{n}" for n in range(5000)], random.Random(0)
    lab = Lab(cases)
    lab.fetch_target(0, {case: int(n >= 2000) for n, case in enumerate(cases)})
    lab.last = []
    for number in range(1, 501):
        scores = {case: dice.randint(0, 1) for case in cases[4 * number - 4 : 4 * number]}
        parent = max(0, lab.history.head.number - dice.randrange(4))
        lab.child(parent, scores, roles=() if number % 4 else ("head", "best"))
    return lab
