"""Deriving formulas from a model, and the results that hold them."""

from infogeo.derivation.derivation import Derivation, derive
from infogeo.derivation.kernel_error import derive_kernel_error
from infogeo.derivation.misspecified import derive_misspecified

__all__ = ["Derivation", "derive", "derive_kernel_error", "derive_misspecified"]
