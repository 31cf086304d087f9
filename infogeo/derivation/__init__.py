"""Deriving formulas from a model, and the results that hold them."""

from infogeo.derivation.derivation import Derivation, derive

__all__ = ["Derivation", "derive"]
