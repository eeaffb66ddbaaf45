from xml.etree import ElementTree

import pytest

from tests.benchmarks import gain, gepa_baseline, oracle
from tests.support.memory_lab import world


def test_gepa_gets_no_credit_for_what_it_finds_past_the_budget():
    simulated = world("exact", 1)
    first_candidate = (12 + 3 + 3 + 12) * 0.78 + 7.87
    assert gepa_baseline.optimize(simulated, first_candidate - 1) == frozenset()
    assert simulated.truth(gepa_baseline.optimize(simulated, 300)) == pytest.approx(1)


def test_the_oracle_keeps_only_what_helps():
    assert oracle.optimize(world("null", 1), 300) == frozenset()
    simulated = world("exact", 1)
    assert simulated.truth(oracle.optimize(simulated, 100)) == pytest.approx(1)


def test_a_cell_holds_the_mean_its_error_and_both_shares():
    cell = gain.summarise([(-1.0, True), (0.0, False), (0.0, True), (5.0, True)])
    assert cell == pytest.approx((1, (22 / 3) ** 0.5 / 2, 0.75, 0.25))


def test_the_table_and_the_plot_show_each_search_and_say_that_they_are_simulated():
    searches = ["activesaddler,arms=case,batch=2", "gepa"]
    results = gain.measure(
        gain.rows_of("faults:exact,dev=6@5,300"), searches, range(2), processes=1
    )
    report, figure = gain.report(results, "0-1"), gain.figure(results, 2)
    assert "| `faults:exact dev=6` | $5 | 0.0 ± 0.0 | 0.0 ± 0.0 |" in report
    assert "| `faults:exact dev=6` | $300 | 100% / 0% | 100% / 0% |" in report
    for text in (report, "".join(ElementTree.fromstring(figure).itertext())):
        assert all(word in text for word in ("Simulated", *searches))
