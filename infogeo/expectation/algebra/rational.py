from infogeo.model.algebra.rational import BUDGET, Element, Generator, NoClosedFormError

__all__ = ["BUDGET", "Element", "Generator", "NoClosedFormError"]
