"""Deriving formulas from a model, and the results that hold them."""

from infogeo.derivation.derivation import Derivation, derive
from infogeo.derivation.kernel_error import derive_kernel_error

__all__ = ["Derivation", "derive", "derive_kernel_error"]
