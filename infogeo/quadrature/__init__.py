"""The integrals of a batch of densities along one variable, as piecewise Chebyshev series."""
