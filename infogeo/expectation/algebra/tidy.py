from infogeo.model.algebra.tidy import length, plain

__all__ = ["length", "plain"]
