"""Kernel estimates of a density or a periodic intensity, with intervals that allow for their bias."""

from infogeo.smoothing.band import Band, PointMass
from infogeo.smoothing.densities import METHODS, density
from infogeo.smoothing.intensities import intensity
from infogeo.smoothing.peak import Peak

__all__ = ["METHODS", "Band", "Peak", "PointMass", "density", "intensity"]
