"""Formulas as LaTeX: a printer, names for what is repeated, line breaking and the document."""

from infogeo.latex.formulas import Formula, Section, components
from infogeo.latex.pages import document, notebook

__all__ = ["Formula", "Section", "components", "document", "notebook"]
