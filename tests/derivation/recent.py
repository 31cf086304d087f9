"""Distributions from the recent literature, whose formulas are long or have no closed form."""

import infogeo as ig

_POSITIVE = {"x": "positive"}
RECENT = {
    "nadarajah_haghighi": ("survival", "exp(1 - (1 + l*x)^a)", _POSITIVE, "a l"),
    "exponentiated_weibull": ("cdf", "(1 - exp(-(x/s)^k))^a", _POSITIVE, "a k s"),
    "gig": (
        "density",
        "(a/b)^(p/2)/(2*besselk(p, sqrt(a*b)))*x^(p - 1)*exp(-(a*x + b/x)/2)",
        _POSITIVE,
        "a b p",
    ),
    "marshall_olkin": ("survival", "a*exp(-l*x)/(1 - (1 - a)*exp(-l*x))", _POSITIVE, "a l"),
    "linear_failure_rate": ("hazard", "a + b*x", _POSITIVE, "a b"),
    "discrete_weibull": ("survival", "exp(-q*(x + 1)^b)", {"x": "0..oo"}, "q b"),
    "weighted_lindley": ("kernel", "x^(c - 1)*(1 + x)*exp(-t*x)", _POSITIVE, "t c"),
}


def recent(name):
    form, formula, variables, parameters = RECENT[name]
    domains = {each: "real" if each == "p" else "positive" for each in parameters.split()}
    return ig.Model(**{form: formula}, variables=variables, parameters=domains, name=name)
