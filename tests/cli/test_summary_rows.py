"""Totals and other statistics that stand among a table's rows."""

import numpy as np
import pytest

from infogeo import DataError
from tests.cli.tables import values

FLOWS = [172.39, 139.25, 85.6, 104.08, 169.42, 116.98, 112.82, 152.45, 91.52, 163.44]


@pytest.mark.parametrize("label", ["Total", "North total", "Yhteensä", "", None])
@pytest.mark.parametrize(
    ("place", "summary"),
    [(0, sum(FLOWS)), (10, sum(FLOWS)), (4, sum(FLOWS[:4])), (6, sum(FLOWS[6:])), (10, np.mean(FLOWS))],
)
def test_a_summary_is_never_data_whatever_its_place_and_label(label, place, summary):
    rows = [f"{1990 + row},{flow}" for row, flow in enumerate(FLOWS)]
    rows.insert(place, f"{label},{summary:.6f}")
    table = "\n".join(row if label is not None else row.split(",")[1] for row in ["year,x", *rows])
    with pytest.raises(DataError, match=f"row {place + 2}, .* summary"):
        values(table)
    assert values(table, skip_rows=[place + 2]) == FLOWS
    assert len(values(table, keep_totals=True)) == 11


@pytest.mark.parametrize(
    "row",
    [
        "Std. dev.,3",
        "Median,5",
        "Count,10",
        "95th percentile,171",
        "Rows exported,11",
        "n,10",
        "SD,32.7",
        "Max,172.39",
        ",10",
        ",130.8",
        "All sites,1308",
    ],
)
def test_a_statistic_under_the_data_is_named(row):
    with pytest.raises(DataError, match="--last-row 11"):
        values("\n".join(["site,x", *(f"s{n},{flow}" for n, flow in enumerate(FLOWS)), row]))


@pytest.mark.parametrize("size", [30, 150_000])
def test_a_total_is_found_in_a_table_of_any_length(size):
    sample = np.random.default_rng(0).gamma(2, 50, size).round(2)
    with pytest.raises(DataError, match=f"--last-row {size + 1},"):
        values("\n".join(["x", *map(str, sample), f"{sample.sum():.2f}"]))


def test_a_mean_and_a_deviation_together_are_found_in_coarse_data():
    sample = np.random.default_rng(0).normal(200, 30, 40).round(1)
    with pytest.raises(DataError, match=r"row 42, .* summary"):
        values("\n".join(map(str, ["x", *sample, sample.mean().round(1), sample.std(ddof=1).round(1)])))


def test_a_label_that_only_resembles_a_summary_is_data():
    assert values("state,x\nND,4.5\nSD,7.25\nMN,3.5\nIA,9.5\nNE,2.5\n") == [4.5, 7.25, 3.5, 9.5, 2.5]
    assert values("statistic,x\nmean,4.5\nmean,7.25\nmean,3.5\n") == [4.5, 7.25, 3.5]
    assert values("kind,x\nTotal hip,4.5\nTotal knee,7.25\nPartial,3.5\n") == [4.5, 7.25, 3.5]
    assert values("x,,\n4.5,mean,5.08\n7.25,,\n3.5,,\n") == [4.5, 7.25, 3.5]


def test_random_samples_are_not_taken_for_summaries():
    rng = np.random.default_rng(0)
    for size in (12, 40, 300):
        for sample in (
            rng.poisson(2, size),
            rng.poisson(0.05, size),
            5000 * rng.geometric(0.4, size),
            rng.normal(size=size).round(2),
            rng.lognormal(5, 2, size).round(),
        ):
            assert values("\n".join(map(str, ["x", *sample]))) == sample.tolist()
