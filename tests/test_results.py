"""The digits that results print, and how they are frozen."""

import pickle
from dataclasses import dataclass

import numpy as np
import pytest

from infogeo.results import by_fields, digits_for, figure, figures, freeze


@dataclass(frozen=True, kw_only=True)
class Result:
    values: np.ndarray

    def __post_init__(self):
        freeze(self)

    __reduce__ = by_fields


@pytest.mark.parametrize("resolution", [0.3, 2e-3, 7e-4])
def test_tables_and_sentences_show_the_same_digits_of_a_large_number(resolution):
    value = 1_700_000_000.123456
    shown = figure(value, digits_for([value], resolution))
    assert shown == figures(value, resolution)
    assert abs(float(shown) - value) < resolution / 20


def test_a_pickled_result_is_frozen_too():
    copy = pickle.loads(pickle.dumps(Result(values=np.arange(3))))
    assert copy.values.tolist() == [0, 1, 2]
    assert not copy.values.flags.writeable
