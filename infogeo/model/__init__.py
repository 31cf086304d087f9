"""Declaring a model: the grammar, special functions, domains and files."""

from infogeo.model.declaration import Model, require_model
from infogeo.model.domains import Domain
from infogeo.model.files import catalogue_names, load

__all__ = ["Domain", "Model", "catalogue_names", "load", "require_model"]
