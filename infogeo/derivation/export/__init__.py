"""A quantity as source text in R or Python, which needs nothing of infogeo."""

from infogeo.derivation.export.functions import code

__all__ = ["code"]
