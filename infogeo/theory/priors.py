"""What the Bayesian predictive of a prior π gains over the plug-in, at order 1/N² (Komaki, 1996).

Through 1/N, the bootstrap predictive is that of Hartigan's maximum-likelihood prior. Let u_a be the gradient
of the logarithm of π over that prior. The gain is c - u_a u^a/2 - (∂_a u^a + g^ac Γᵉ_ab,c u^b).

Here u_a = w_a - g^bc S_abc. For a given π, w_a = ∂_a log π and S = Γᵉ; for Jeffreys', w = 0 and S = -T/2.
The derivative of a moment is another moment, ∂_a E[f] = E[f_a + f l_a], so nothing is differenced.
"""

from typing import Any

from infogeo.theory.geometry import Moments, m_connection, risk_improvement
from infogeo.theory.tensors import Tensor, contract


def _gain(moments: Moments, gradient: Any, tensor: Tensor, traced_slope: Any) -> Any:
    """`traced_slope` is g^ab (∂_a w_b - g^cd ∂_a S_bcd)."""
    inverse, mixture = moments.inverse_metric, m_connection(moments)
    lowered = gradient - contract("bc,abc->a", inverse, tensor)
    metric_slope = moments.e_connection + mixture.swapaxes(1, 2)  # ∂_a g_bc
    divergence = (
        traced_slope
        + contract("ab,ce,df,aef,bcd->", inverse, inverse, inverse, metric_slope, tensor)
        - contract("ab,abc,cd,d->", inverse, mixture, inverse, lowered)
    )
    return risk_improvement(moments) - contract("a,ab,b->", lowered, inverse, lowered) / 2 - divergence


def jeffreys_improvement(moments: Moments) -> Any:
    """Return the gain of Jeffreys' prior."""

    def skewness_slope(score: Tensor, hessian: Tensor, inverse: Tensor) -> Tensor:
        raised = contract("ab,bn->an", inverse, score)
        square = contract("an,an->n", raised, score)
        trace = contract("ab,abn->n", inverse, hessian)
        return (trace + square) * square / 2 + contract("an,abn,bn->n", raised, hessian, raised)

    return _gain(moments, 0, -moments.skewness / 2, moments.mean(skewness_slope))


def bayes_improvement(moments: Moments, gradient: Tensor, hessian: Tensor) -> Any:
    """Return the gain of the prior whose logarithm has these first and second derivatives."""

    def connection_slope(score: Tensor, second: Tensor, inverse: Tensor, third: Tensor) -> Tensor:
        raised, mixed = contract("ab,bn->an", inverse, score), contract("ab,bcn->acn", inverse, second)
        return (
            contract("ab,abcn,cn->n", inverse, third, raised)
            + contract("abn,ban->n", mixed, mixed)
            + contract("an,abn,bn->n", raised, second, raised)
        )

    laplacian = contract("ab,ab->", moments.inverse_metric, moments.lift(hessian))
    slope = laplacian - moments.mean(connection_slope, order=3)
    return _gain(moments, moments.lift(gradient), moments.e_connection, slope)
