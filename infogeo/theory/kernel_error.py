"""The leading error of a kernel density estimate in d dimensions: bias h²B_x and variance V_x/(n h^d)."""

import sympy as sp

from infogeo.kernels import Kernel


def kernel_constants(kernel: Kernel) -> tuple[sp.Expr, sp.Expr]:
    """Return ∫u²K(u)du and ∫K(u)²du along one axis."""
    u, radius = sp.Dummy(real=True), sp.nsimplify(kernel.radius)
    profile = kernel.formula(u, sp)
    return sp.integrate(u**2 * profile, (u, -radius, radius)), sp.integrate(profile**2, (u, -radius, radius))


def relative_laplacian(log_density: sp.Expr, variables: tuple[sp.Symbol, ...]) -> sp.Expr:
    """Return ∇²f/f."""
    return sp.Add(*(log_density.diff(x, 2) + log_density.diff(x) ** 2 for x in variables))


def bias(laplacian: sp.Expr, second_moment: sp.Expr) -> sp.Expr:
    """Return B_x = Σ D^α f ∫u^α K/α! over |α| = 2. A product kernel has no mixed second moments."""
    return second_moment * laplacian / 2


def variance(density: sp.Expr, roughness: sp.Expr, d: int) -> sp.Expr:
    """Return V_x = f ∫K²."""
    return density * roughness**d


def standardized_bias(bias: sp.Expr, variance: sp.Expr, c: sp.Expr, d: int) -> sp.Expr:
    """Return γ_f, the limiting mean of (f̂ - f)/sd(f̂) when h = c n^(-1/(d+4))."""
    return c ** sp.Rational(d + 4, 2) * bias / sp.sqrt(variance)


def best_bandwidth(squared_bias: sp.Expr, variance: sp.Expr, n: sp.Expr, d: int) -> sp.Expr:
    """Return the h that minimises h⁴B² + V/(n h^d), at a point or integrated."""
    return (d * variance / (4 * squared_bias * n)) ** sp.Rational(1, d + 4)
