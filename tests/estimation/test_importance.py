"""Importance sampling of a density whose proposal has missed some of its mass."""

import numpy as np
import pytest

from infogeo.estimation.importance import Sampler
from infogeo.estimation.proposal import standard_proposal


def test_a_heavy_draw_leads_the_proposal_to_a_second_mode():
    def log_density(z):
        return np.logaddexp(-(z[0] ** 2) / 2, -((z[0] - 11) ** 2) / 2)

    sampler = Sampler(log_density, lambda z, _: np.zeros(z.shape[1]), standard_proposal(1), 0.1, (None, None))
    draws = sampler.draws(4096, np.random.default_rng(1), 10**6)  # whose first draws have a heavy one
    assert draws.weights.max() < 0.05
    error = np.sqrt(draws.weights @ draws.weights) / 2
    assert draws.weights @ (draws.points[0] > 5.5) == pytest.approx(0.5, abs=3 * error)
