"""Information geometry, bootstrap prediction and subsampling intervals from a declared density.

Every public name is here, and is loaded when first used.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from infogeo.errors import (
    ArgumentError,
    DataError,
    FitError,
    InfogeoError,
    IrregularModelError,
    LimitError,
    ModelError,
    ParseError,
    PrecisionError,
    UnsupportedError,
)

if TYPE_CHECKING:
    from infogeo.derivation import derive, derive_kernel_error
    from infogeo.estimation.comparison import compare
    from infogeo.estimation.fitting import fit
    from infogeo.misspecification.result import derive_misspecified
    from infogeo.model import Model, catalogue_names, load
    from infogeo.prediction.result import predictive
    from infogeo.risk import simulate_risk
    from infogeo.smoothing import density, intensity
    from infogeo.subsampling import subsample

_HOMES = {
    "Model": "model",
    "catalogue_names": "model",
    "load": "model",
    "derive": "derivation",
    "derive_kernel_error": "derivation",
    "derive_misspecified": "misspecification.result",
    "compare": "estimation.comparison",
    "fit": "estimation.fitting",
    "predictive": "prediction.result",
    "simulate_risk": "risk",
    "subsample": "subsampling",
    "density": "smoothing",
    "intensity": "smoothing",
}

__all__ = [
    "ArgumentError",
    "DataError",
    "FitError",
    "InfogeoError",
    "IrregularModelError",
    "LimitError",
    "Model",
    "ModelError",
    "ParseError",
    "PrecisionError",
    "UnsupportedError",
    "catalogue_names",
    "compare",
    "density",
    "derive",
    "derive_kernel_error",
    "derive_misspecified",
    "fit",
    "intensity",
    "load",
    "predictive",
    "simulate_risk",
    "subsample",
]


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version("infogeo")
    if name not in _HOMES:
        raise AttributeError(f"module 'infogeo' has no attribute {name!r}")
    return getattr(import_module(f"infogeo.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
