"""Kullback-Leibler risk by simulation, with the asymptotic theory beside it."""

from infogeo.risk.results import RiskStudy
from infogeo.risk.simulation import simulate_risk

__all__ = ["RiskStudy", "simulate_risk"]
