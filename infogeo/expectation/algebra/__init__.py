"""The former place of `infogeo.model.algebra`, for the modules that still import from here."""
