"""The gain of a full exponential family through N⁻³, in closed form.

Where θ(ω) fills its space, the general expansion is a weighted sum of the scores' cumulants, contracted by
the inverse metric. The last column of weights is -‖R‖²/8, where R is the covariance that the products
l_a l_b keep after regression on the scores. So the parametric bootstrap is never behind at this order.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from infogeo.theory.jets import Indices
from infogeo.theory.tensors import Tensor, contract
from infogeo.theory.third_order import MOMENT_ORDER, Gain

# Each word is a cumulant, and a repeated letter is a contraction.
INVARIANTS = {  # 48 times the weights in c, in the parametric c₃, and in the nonparametric c₃ less that
    "aa": (12, -8, -12),
    "aa,bb": (0, 0, -12),
    "aabb": (6, -24, -24),
    "abc,abc": (0, 20, 24),
    "aab,bcc": (-6, 24, 0),
    "aabbcc": (0, 11, 0),
    "aabcd,bcd": (0, -52, 0),
    "aabbc,cdd": (0, -33, 0),
    "abcd,abcd": (0, -12, -6),
    "aabc,bcdd": (0, -42, 0),
    "abcd,abc,dee": (0, 52, 0),
    "abcd,abe,cde": (0, 78, 12),
    "aabc,bcd,dee": (0, 84, 0),
    "aabc,bde,cde": (0, 90, 0),
    "aabc,bdd,cee": (0, 33, 0),
    "abc,abd,cef,def": (0, -42, -6),
    "aab,bcd,cde,eff": (0, -42, 0),
    "aab,bcd,cef,def": (0, -90, 0),
    "abc,ade,bdf,cef": (0, -24, 0),
    "aab,bcd,cee,dff": (0, -11, 0),
}


def full_gain(cumulant: Callable[[Indices], Any], inverse_metric: Tensor) -> Gain:
    """Return the gain, given the joint cumulant of the scores with any sorted indices."""
    m, entry = len(inverse_metric), cache(cumulant)
    tensors = {
        rank: np.array([entry(tuple(sorted(index))) for index in np.ndindex((m,) * rank)], dtype=object)
        for rank in range(2, MOMENT_ORDER + 1)
    }

    def invariant(spelling: str) -> Any:
        # A letter's second place becomes a capital, and the inverse metric joins the two.
        lowered = "".join(each.upper() if each in spelling[:i] else each for i, each in enumerate(spelling))
        joints = [each + each.upper() for each in sorted(set(spelling) - {","})]
        factors = [tensors[len(word)].reshape((m,) * len(word)) for word in spelling.split(",")]
        return contract(",".join([lowered, *joints]) + "->", *factors, *[inverse_metric] * len(joints))

    values = [(invariant(spelling), weights) for spelling, weights in INVARIANTS.items()]
    c, parametric, change = (sum(value * weights[i] for value, weights in values) / 48 for i in range(3))
    return Gain(c, parametric, parametric + change)
