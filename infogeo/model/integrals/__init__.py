"""Integrals and sums over one variable: in closed form by master integrals, or else named and computed."""
