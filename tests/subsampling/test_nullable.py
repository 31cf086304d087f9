import numpy as np
import pandas as pd
import pytest

import infogeo as ig


@pytest.mark.parametrize("statistic", [np.mean, np.median, lambda table: np.asarray(table, float).mean(0)])
def test_nullable_columns_give_the_interval_of_plain_ones(statistic):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"a": rng.normal(size=60), "b": rng.integers(0, 99, 60), "c": rng.random(60) < 0.5})
    for columns in (["a", "b"], ["a", "c"])[: 1 if statistic is np.median else 2]:
        expected = ig.subsample(table[columns].astype(float), statistic, rng=0)
        found = ig.subsample(table[columns].convert_dtypes(), statistic, rng=0)
        assert np.allclose(found.confidence_interval(), expected.confidence_interval())


def test_a_missing_nullable_value_is_nan():
    table = pd.DataFrame({"a": [*range(40), None], "b": np.arange(41) ** 0.5}).convert_dtypes()
    assert ig.subsample(table, np.nanmean, rng=0).estimate[0] == 19.5
