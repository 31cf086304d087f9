"""Fits and predictive distributions from data."""

from infogeo.prediction.distribution import Predictive
from infogeo.prediction.fitting import Fit, fit
from infogeo.prediction.methods import METHODS, predictive

__all__ = ["METHODS", "Fit", "Predictive", "fit", "predictive"]
