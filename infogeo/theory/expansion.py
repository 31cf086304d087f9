"""The bootstrap predictive through 1/N: Theorem 1 of Fushiki, Komaki and Aihara.

With the sample's s̄ and k̄₂ it is the nonparametric predictive; with g⁻¹ and k₂, the parametric one.
"""

from infogeo.theory.tensors import Tensor, contract


def correction(score: Tensor, hessian: Tensor, covariance: Tensor, bias: Tensor) -> Tensor:
    """Return Nδ = k₂^a l_a + ½ s^ab (l_ab + l_a l_b), where p* = p(1 + δ). Trailing axes are points."""
    raised = contract("ab,b...->a...", covariance, score)
    curvature = contract("ab,ab...->...", covariance, hessian) + contract("a...,a...->...", raised, score)
    return contract("a,a...->...", bias, score) + curvature / 2
