"""Formulas over expectations. Each serves exact expressions, floats and balls alike."""
