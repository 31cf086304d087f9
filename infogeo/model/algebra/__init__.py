"""Exact arithmetic in a field of special values."""
