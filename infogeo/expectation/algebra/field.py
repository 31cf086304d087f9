from infogeo.model.algebra.field import Field

__all__ = ["Field"]
