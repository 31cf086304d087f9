"""The general expansion and the closed form of a full family, in exact rational arithmetic."""

import random
from fractions import Fraction

import numpy as np
import pytest

from infogeo.theory.full_family import full_gain
from infogeo.theory.jets import monomial, monomials, substitution, taylor, total
from infogeo.theory.third_order import cumulant_function, curved_gain

ONE = Fraction(1)


def random_law(k, seed):
    """A moment generating function of uncorrelated statistics, with cumulants that obey no relation."""
    chance = random.Random(seed)
    cumulants = [(index, Fraction(chance.randint(-9, 9), 4)) for index in monomials(k, range(3, 7))]
    cgf = taylor([*cumulants, *(((i, i), Fraction(i + 2, 3)) for i in range(k))], 6)
    return monomial((), ONE) + cgf + cgf * cgf / 2 + cgf * cgf * cgf / 6


def random_series(m, degrees, chance):
    return total(monomial(index, Fraction(chance.randint(-5, 5), 3)) for index in monomials(m, degrees))


@pytest.mark.parametrize("k", [1, 2, 3])
def test_the_closed_form_is_the_general_expansion_of_a_full_family(k):
    law = random_law(k, k)
    cumulant = cumulant_function(law).derivative
    closed = full_gain(cumulant, np.diag([1 / cumulant((i, i)) for i in range(k)]))
    assert closed == curved_gain(law, [monomial((i,), ONE) for i in range(k)], k)


def test_the_gain_of_a_curved_family_does_not_depend_on_its_coordinates():
    chance, law = random.Random(0), random_law(3, 0)
    embedding = [random_series(2, range(1, 6), chance) for _ in range(3)]
    change = substitution([monomial((a,), 2 * ONE) + random_series(2, (2, 3), chance) for a in range(2)], 5)
    assert curved_gain(law, embedding, 2) == curved_gain(law, [change(each) for each in embedding], 2)


def test_a_series_times_its_reciprocal_is_one_through_its_order():
    x = monomial((0,), ONE).through(4)
    reciprocal = total(monomial((0,) * n, ONE) for n in range(5))
    assert list(((monomial((), ONE) - x) * reciprocal).items()) == [((), 1)]
