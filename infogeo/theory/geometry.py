"""The information geometry of a model, its estimate's bias, and the risk that the bootstrap saves.

With l = log p: g_ab = E[l_a l_b], T_abc = E[l_a l_b l_c] and Γᵉ_ab,c = E[l_ab l_c]. The same formulas
serve exact expressions, doubles and balls, because only the source of `moments` differs.
"""

from collections.abc import Callable
from typing import Any, Protocol

from infogeo.theory.tensors import Tensor, contract

# A random scalar, from l_a, l_ab and g^ab, and at order 3 then l_abc. The last axis of each derivative runs
# over the sample space.
Scalar = Callable[..., Tensor]


class Moments(Protocol):
    @property
    def metric(self) -> Tensor: ...
    @property
    def inverse_metric(self) -> Tensor: ...
    @property
    def skewness(self) -> Tensor: ...
    @property
    def e_connection(self) -> Tensor: ...
    def mean(self, scalar: Scalar, order: int = 2) -> Any: ...
    def lift(self, expressions: Tensor) -> Tensor:
        """Return partial derivatives of a function of the parameters, in the moments' own numbers."""


def connection(moments: Moments, alpha: Any) -> Tensor:
    """Return Γ^(α)_ab,c, which is Γᵉ at α = 1, Levi-Civita's at 0 and Γᵐ at -1."""
    return moments.e_connection + moments.skewness * ((1 - alpha) / 2)


def m_connection(moments: Moments) -> Tensor:
    return moments.e_connection + moments.skewness


def bias(moments: Moments) -> Tensor:
    """Return k₂, where E[ω̂] = ω + k₂/N + O(N⁻²)."""
    inverse = moments.inverse_metric
    return -contract("ad,bc,bcd->a", inverse, inverse, m_connection(moments)) / 2


def cumulant_slopes(moments: Moments) -> Tensor:
    """Return Cox and Snell's κ_ab^(c) = ∂_c E[l_ab], at [a, b, c]."""
    return -(contract("acb->abc", moments.e_connection) + contract("bca->abc", m_connection(moments)))


def cumulants(moments: Moments) -> Tensor:
    """Return their κ_abc = E[l_abc]."""
    return cumulant_slopes(moments) - moments.e_connection


def delta_bias(gradient: Tensor, hessian: Tensor, inverse: Tensor, bias: Tensor) -> Any:
    """Return N times the bias of ψ(ω̂), from ψ's derivatives and k₂."""
    return contract("a,a->", gradient, bias) + contract("ab,ab->", hessian, inverse) / 2


def delta_variance(gradient: Tensor, inverse: Tensor) -> Any:
    return contract("a,ab,b->", gradient, inverse, gradient)


def _outer(score: Tensor) -> Tensor:
    return score[:, None] * score[None, :]


def _trace_squared(inverse: Tensor, tensor: Tensor) -> Tensor:
    trace = contract("ab,abn->n", inverse, tensor)
    return trace * trace


def _square(inverse: Tensor, tensor: Tensor) -> Tensor:
    mixed = contract("ab,bcn->acn", inverse, tensor)
    return contract("abn,ban->n", mixed, mixed)


def _tangent_trace(inverse: Tensor, lowered: Tensor) -> Any:
    traced = contract("ab,abc->c", inverse, lowered)
    return contract("a,ab,b->", traced, inverse, traced)


def _tangent_square(inverse: Tensor, lowered: Tensor) -> Any:
    mixed = contract("ab,bcd->acd", inverse, lowered)
    return contract("cd,cd->", contract("abc,bad->cd", mixed, mixed), inverse)


def risk_improvement(moments: Moments) -> Any:
    """Return c = (E[H²] - v·g⁻¹·v)/8, with H = g^ab (l_ab + l_a l_b) and v_c = E[H l_c]."""
    square = moments.mean(lambda score, hessian, inverse: _trace_squared(inverse, hessian + _outer(score)))
    return (square - _tangent_trace(moments.inverse_metric, m_connection(moments))) / 8


def efron_curvature(moments: Moments) -> Any:
    """Return the squared norm of what is left of l_ab after its mean and its tangent part are taken off."""
    inverse = moments.inverse_metric
    square = moments.mean(lambda _, hessian, inverse: _square(inverse, hessian))
    return square - len(inverse) - _tangent_square(inverse, moments.e_connection)


def scalar_curvature(moments: Moments) -> Any:
    """Return the Levi-Civita scalar curvature, by Gauss's equation for the surface 2√p in L²."""

    def bending(score: Tensor, hessian: Tensor, inverse: Tensor) -> Tensor:
        second = hessian + _outer(score) / 2
        return _trace_squared(inverse, second) - _square(inverse, second)

    inverse, levi_civita = moments.inverse_metric, moments.e_connection + moments.skewness / 2
    if len(inverse) == 1:
        return inverse[0, 0] * 0
    return (
        moments.mean(bending) - _tangent_trace(inverse, levi_civita) + _tangent_square(inverse, levi_civita)
    )


def _skewness_squared(moments: Moments) -> Any:
    inverse, skewness = moments.inverse_metric, moments.skewness
    return _tangent_square(inverse, skewness)


def curvature_coefficient(moments: Moments) -> Any:
    """Return (T_a T^a - T_abc T^abc)/4. The α-connection's scalar curvature is R plus α² times this."""
    return (_tangent_trace(moments.inverse_metric, moments.skewness) - _skewness_squared(moments)) / 4


def bartlett(moments: Moments) -> Any:
    """Return ε, where E[2(l(ω̂) - l(ω))] = m + ε/N.

    By the fourth Bartlett identity, Lawley's sum is (γ² + m)/2 - 2c + T_abc T^abc/6, with Efron's γ².
    """

    def fourth(score: Tensor, hessian: Tensor, inverse: Tensor) -> Tensor:
        return _square(inverse, hessian) / 2 - _trace_squared(inverse, hessian + _outer(score)) / 4

    inverse = moments.inverse_metric
    return (
        moments.mean(fourth)
        - _tangent_square(inverse, moments.e_connection) / 2
        + _tangent_trace(inverse, m_connection(moments)) / 4
        + _skewness_squared(moments) / 6
    )
