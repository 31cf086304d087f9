"""The one family of errors. Each message names the cause in the user's terms, and the way out."""


class InfogeoError(Exception):
    """Anything that a user can get wrong."""


class ArgumentError(InfogeoError, ValueError):
    """An argument has a value that the function does not take."""


class LimitError(InfogeoError, ValueError):
    """An input is past a stated limit."""


class ModelError(InfogeoError, ValueError):
    """A declaration does not describe a probability model."""


class ParseError(ModelError):
    """A formula or a domain does not follow the grammar."""


class IrregularModelError(InfogeoError):
    """The model is a probability model, but the quantity asked for does not exist for it."""


class DataError(InfogeoError, ValueError):
    """The data cannot be read, or do not suit the model."""


class FitError(InfogeoError):
    """No maximum of the likelihood could be found and verified."""


class PrecisionError(InfogeoError):
    """A number could not be computed to the accuracy that is promised for it."""


class UnsupportedError(InfogeoError):
    """The operation has no meaning, or no method, for this model or these data."""
