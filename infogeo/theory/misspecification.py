"""Moments of the maximum-likelihood estimate under any law: a declared truth, or a sample's own.

In section 3.1 of Fushiki, Komaki and Aihara, I = E[l_a l_b] is the score covariance, J = -E[l_ab] the
sensitivity, K = E[l_abc] the third derivatives and Γ = E[l_ab l_c] the connection.
"""

from infogeo.theory.tensors import Tensor, contract, inverse


def covariance(score_covariance: Tensor, sensitivity: Tensor) -> Tensor:
    """Return s^ab = J^ac I_cd J^db, where Cov[ω̂] = s/N + O(N⁻²)."""
    raised = inverse(sensitivity)
    return contract("ac,cd,db->ab", raised, score_covariance, raised)


def bias(
    score_covariance: Tensor, sensitivity: Tensor, third_derivatives: Tensor, connection: Tensor
) -> Tensor:
    """Return k₂, where E[ω̂] = ω₀ + k₂/N + O(N⁻²)."""
    raised = inverse(sensitivity)
    spread = covariance(score_covariance, sensitivity)
    lowered = contract("cd,bcd->b", raised, connection) + contract("cd,bcd->b", spread, third_derivatives) / 2
    return contract("ab,b->a", raised, lowered)
