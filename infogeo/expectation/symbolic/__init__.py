"""Expectations in closed form, by changes of variable onto master integrals."""
