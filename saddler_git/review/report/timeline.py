"""The report's chart of scores over a run, with spend on the horizontal axis."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable
from statistics import fmean
from typing import NamedTuple

from saddler_git.model.candidates import Candidate
from saddler_git.model.events import Event, Round
from saddler_git.model.facts import Chosen
from saddler_git.model.history import History
from saddler_git.model.patterns import Pattern
from saddler_git.model.steps import Rollout, Session

_BINS = 100


class Point(NamedTuple):
    at: float
    """Percent of the whole spend."""
    score: float


class Timeline:
    """Spend is counted in dollars if every step has a price, and else in rollouts."""

    def __init__(self, history: History, events: Iterable[Event]) -> None:
        total = history.total
        self.in_dollars = bool(total.cost_usd)
        self._whole = (total.usd if self.in_dollars else total.rollouts) or 1
        self._history, self._head = history, history.seed
        self._now = 0.0
        self._ended: dict[str, float] = {}
        self._scores: dict[tuple[str, str], list[float]] = defaultdict(list)
        self._means: dict[str, dict[str, float]] = defaultdict(dict)
        self._counted = 0
        self.train_scores: dict[str, float] = {}
        """Each train case's latest mean score on the working parent or its ancestors."""
        self.train: list[Point] = []
        """The mean of `train_scores` after each round. Unlike a dev score, every preset has it."""
        self.best: list[Point] = []
        """The dev score of whichever candidate was `best`."""
        self.created_at = {0: 0.0}
        self._record_best(0)
        self._follow(events)

    @property
    def ticks(self) -> dict[float, str]:
        """The axis labels, which are round amounts, by their position in percent."""
        unit = 10 ** math.floor(math.log10(self._whole / 4))
        step = next(unit * n for n in (1, 2, 5, 10) if self._whole / (unit * n) <= 8)
        step = step if self.in_dollars else max(step, 1)
        amounts = (step * n for n in range(int(self._whole / step) + 1))
        sign = "$" if self.in_dollars else ""
        return {round(100 * x / self._whole, 2): f"{sign}{x:,.10g}" for x in amounts}

    @property
    def seed_against_best(self) -> list[tuple[float, float]]:
        """The seed's score and best's latest score, for each train case that the seed ran."""
        seed, best = self._last_seen(self._history.seed), self._last_seen(self._history.best)
        return [(score, best[case]) for case, score in seed.items()]

    def sightings(self, pattern: Pattern) -> Counter[float]:
        """How many failures it had in each stretch of the run."""
        times = (self._ended[s.rollout] for s in pattern.sightings if s.rollout in self._ended)
        return Counter(round(at * _BINS / 100) * 100 / _BINS for at in times)

    @property
    def _at(self) -> float:
        return round(100 * self._now / self._whole, 2)

    def _follow(self, events: Iterable[Event]) -> None:
        rollouts = 0
        for event in events:
            if isinstance(event, Rollout | Session):
                rollout = isinstance(event, Rollout)
                self._now += (event.usage.usd or 0) if self.in_dollars else rollout
                self._ended[event.key] = self._at
                rollouts += rollout
            elif isinstance(event, Round):
                self._end_round(event, rollouts)

    def _end_round(self, ended: Round, rollouts: int) -> None:
        # Read rollouts from the history, where discarded scores are removed, not from the events.
        for rollout in self._history.rollouts[self._counted : rollouts]:
            self._count(rollout)
        self._counted = rollouts
        for conclusion in ended.conclusions:
            match conclusion:
                case Candidate():
                    self.created_at[conclusion.number] = self._at
                case Chosen(role="best"):
                    self._record_best(conclusion.candidate)
                case Chosen(role="head"):
                    self._set_head(self._history.candidates[conclusion.candidate])
        if self.train_scores:
            self.train.append(Point(self._at, fmean(self.train_scores.values())))

    def _count(self, rollout: Rollout) -> None:
        if rollout.split == "train" and rollout.score is not None:
            (scores := self._scores[rollout.tree, rollout.case]).append(rollout.score)
            self._means[rollout.tree][rollout.case] = mean = fmean(scores)
            if rollout.tree == self._head.tree:
                self.train_scores[rollout.case] = mean

    def _set_head(self, head: Candidate) -> None:
        if head.parents == (self._head.number,):
            self.train_scores |= self._means[head.tree]
        else:
            self.train_scores = self._last_seen(head)
        self._head = head

    def _last_seen(self, candidate: Candidate) -> dict[str, float]:
        """Each train case's mean on the newest ancestor that ran it."""
        line = self._history.ancestry(candidate)
        return {case: mean for each in line for case, mean in self._means[each.tree].items()}

    def _record_best(self, number: int) -> None:
        if dev := self._history.dev.get(number):
            self.best.append(Point(self._at, dev.mean))
