"""Expectations by adaptive quadrature at any precision: the check on the exact engine."""
