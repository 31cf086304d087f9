"""Predictive distributions from data."""
