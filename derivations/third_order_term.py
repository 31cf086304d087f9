"""Why the parametric bootstrap is ahead: the N⁻³ term of the gain in risk.

    python derivations/third_order_term.py

Let the log-likelihood be linear in statistics y, so that the fitted log-density λ(u) of a new observation
depends on the sample only through their mean u. A resample's mean is u + v, where v has the cumulants C₂/N,
C₃/N², ..., and the bootstrap predictive is the plug-in times E exp(λ(u + v) - λ(u)). Expanding that in the
cumulants,

    log(bootstrap/plug-in) = A₁/N + A₂/N² + A₃/N³,        A₁ = C₂(λ″ + λ′²)/2,

and the gain is its mean over the new observation and over u. The parametric bootstrap's C are the model's
at the estimate. The nonparametric bootstrap's are the sample's own: C₂ is the same on average, given u, but
carries noise of order N^-1/2 that says nothing about the new observation. In a full exponential family that
noise costs ‖R‖²/(8N³), where R is the covariance left in the products of the scores after regression on the
scores.

Below, the expansion is carried out step by step for the exponential distribution, and compared with
`third_order`, which does the same for any number of statistics and for curved families.
"""

import sympy as sp

import infogeo as ig

h, y = sp.symbols("h y", positive=True)  # h is 1/N


def parametric_gain_of_the_exponential():
    """The resample's mean is the sample's mean u times g, and both are Gamma(N)/N when the rate is 1."""
    v = sp.Symbol("v")

    def central(power):  # E (g - 1)^power, from E g^k = (1 + h)(1 + 2h)...(1 + (k - 1)h)
        raw = [sp.prod(1 + j * h for j in range(k)) for k in range(power + 1)]
        return sp.expand(sum(sp.binomial(power, k) * (-1) ** (power - k) * raw[k] for k in range(power + 1)))

    ratio = sp.exp(y - y / (1 + v)) / (1 + v)  # p(y; resample)/p(y; sample), with y in units of u
    mixture = sp.expand(sum(ratio.diff(v, k).subs(v, 0) * central(k) / sp.factorial(k) for k in range(1, 7)))
    logarithm = sp.expand(mixture - mixture**2 / 2 + mixture**3 / 3)
    gain = 0
    for (order, power), coefficient in sp.Poly(logarithm, h, y).terms():
        if order <= 3:  # E (y/u)^k = k!/((1 - h)(1 - 2h)...(1 - kh))
            gain += (
                coefficient * h**order * sp.factorial(power) / sp.prod(1 - j * h for j in range(power + 1))
            )
    return sp.series(gain, h, 0, 4).removeO()


def main():
    exponential = ig.derive(ig.load("exponential"))
    by_hand = parametric_gain_of_the_exponential()
    # With t = y - 1, R is the variance of t² less the part that t explains.
    second, third, fourth = (sp.integrate((y - 1) ** k * sp.exp(-y), (y, 0, sp.oo)) for k in (2, 3, 4))
    noise = (fourth - second**2 - third**2) ** 2 / 8
    print(f"Exponential, step by step: the parametric gain is {by_hand}, with h = 1/N, and ‖R‖²/8 = {noise}")
    expected = {"parametric": by_hand.coeff(h, 3), "nonparametric": by_hand.coeff(h, 3) - noise}
    if exponential.third_order != expected or exponential.risk_improvement != by_hand.coeff(h, 2):
        raise SystemExit("The two derivations disagree.")
    for name in ("exponential", "normal", "curved_normal", "poisson"):
        derived = ig.derive(ig.load(name))
        terms = derived.third_order
        gap = sp.factor(terms["nonparametric"] - terms["parametric"])
        print(f"{name}: c = {derived.risk_improvement}, c₃ = {terms}, nonparametric - parametric = {gap}")


if __name__ == "__main__":
    main()
