"""Tails, quantiles, moments and draws of a model's members and of their mixtures."""
