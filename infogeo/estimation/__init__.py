"""Maxima of an objective: one sample's, and those of many resamples at once."""
