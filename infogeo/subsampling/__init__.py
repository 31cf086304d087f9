"""Intervals for any statistic, from its values on m of the n observations."""

from infogeo.subsampling.roots import Interval, Subsampling, subsample

__all__ = ["Interval", "Subsampling", "subsample"]
