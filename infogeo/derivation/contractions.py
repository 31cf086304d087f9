"""Each quantity in index notation, which a report prints where the multiplied-out formula would be long.

The templates name their letters, so that a report can keep clear of those that the model has taken.
"""

from collections.abc import Iterable
from string import Template
from typing import NamedTuple

from infogeo.latex.text import greek, italic, word

# The report's own letters: for each role, those that it may have, best first.
_ROLES = {
    "g": "gIG", "T": "TSU", "c": "cCΔ", "R": "RSU", "N": "NnV", "m": "mdq", "p": "pfh", "k2": "kbB",
    "eps": "εBϑ", "kappa": "κKυ", "omega": "ωθϕ", "B": "TBU",
}  # fmt: skip
_INDEX_LETTERS = "ijklrstvwhnqzabcdefoyαβδζηιλνξρστχ"
_INDICES = "ijklrs"


class Letters:
    """The letter for each role, as a mapping for templates in text and in LaTeX."""

    def __init__(self, names: Iterable[str]) -> None:
        taken = {greek(name.replace("_", "")) for name in names}
        taken |= {"ε"} if "ϵ" in taken else set()
        self.plain: dict[str, str] = {}
        for role, letters in _ROLES.items():
            suffix = "2" * (role == "k2")
            self.plain[role] = next(
                (each for each in letters if each + suffix not in taken), letters[0] + "′"
            )
        taken |= {self.plain[role] for role in ("g", "N", "m", "p")}
        spare = [letter for letter in _INDEX_LETTERS if letter not in taken]
        self.plain |= dict(zip(_INDICES, [*spare, *(f"{letter}′" for letter in _INDICES)], strict=False))
        self.latex = {role: word(letter[0]) + "'" * (len(letter) > 1) for role, letter in self.plain.items()}

    def text(self, template: str) -> str:
        return Template(template).substitute({role: italic(each) for role, each in self.plain.items()})

    def math(self, template: str) -> str:
        return Template(template.replace("@e", _E).replace("@m", _M)).substitute(self.latex)


class Contraction(NamedTuple):
    """The left side, the lines of the right side, and the quantities that they name."""

    left: str
    lines: tuple[str, ...]
    uses: tuple[str, ...] = ()


_E, _M = r"\overset{e}{\Gamma}{}", r"\overset{m}{\Gamma}{}"
_THREE = "$g^{$i $j} $g^{$k $l} $g^{$r $s}"
_SECOND = r"(\ell_{$i $j} + \ell_{$i} \ell_{$j})"
_BIAS = r"${k2}_{2}(\hat{$omega}^{$i})"
_FOURTH = ("score", "inverse_metric")

CONTRACTIONS = {
    "metric": Contraction("${g}_{$i $j}", (r"\mathbb{E}[\ell_{$i} \ell_{$j}]",), ("score",)),
    "inverse_metric": Contraction("($g^{$i $j})", ("(${g}_{$i $j})^{-1}",), ("metric",)),
    "skewness": Contraction("${T}_{$i $j $k}", (r"\mathbb{E}[\ell_{$i} \ell_{$j} \ell_{$k}]",), ("score",)),
    "e_connection": Contraction("@e_{$i $j,$k}", (r"\mathbb{E}[\ell_{$i $j} \ell_{$k}]",), ("score",)),
    "m_connection": Contraction("@m_{$i $j,$k}", (rf"\mathbb{{E}}[{_SECOND} \ell_{{$k}}]",), ("score",)),
    "bias": Contraction(
        _BIAS, (r"- \tfrac{1}{2} $g^{$i $l} $g^{$j $k} @m_{$j $k,$l}",), ("inverse_metric", "m_connection")
    ),
    "risk_improvement": Contraction(
        "$c",
        (
            rf"\tfrac{{1}}{{8}} \mathbb{{E}}[($g^{{$i $j}} {_SECOND})^{{2}}]",
            rf"- \tfrac{{1}}{{8}} {_THREE} @m_{{$i $j,$r}} @m_{{$k $l,$s}}",
        ),
        (*_FOURTH, "m_connection"),
    ),
    "bayes_improvement": Contraction(
        r"${c}_{\mathrm{J}}",
        (
            r"$c - \tfrac{1}{2} $g^{$i $j} $g^{$k $l} \mathbb{E}["
            + _SECOND
            + r" \ell_{$k} \ell_{$l} + 2 \ell_{$i} \ell_{$k} \ell_{$j $l}]",
            "+ " + _THREE + r" ${T}_{$j $l $s} (@m_{$i $k,$r} - \tfrac{1}{2} ${T}_{$i $k $r})",
            "+ " + _THREE + r" ${T}_{$k $l $s} (\tfrac{1}{2} @m_{$i $j,$r} - \tfrac{1}{8} ${T}_{$i $j $r})",
        ),
        (*_FOURTH, "risk_improvement", "skewness", "m_connection"),
    ),
    "efron_curvature": Contraction(
        r"\gamma^{2}_{\mathrm{Efron}}",
        (
            r"$g^{$i $k} $g^{$j $l} (\mathbb{E}[\ell_{$i $j} \ell_{$k $l}] "
            r"- $g^{$r $s} @e_{$i $j,$r} @e_{$k $l,$s}) - $m",
        ),
        (*_FOURTH, "e_connection"),
    ),
    "scalar_curvature": Contraction(
        "$R",
        (
            r"($g^{$i $j} $g^{$k $l} - $g^{$i $k} $g^{$j $l}) \bigl(\mathbb{E}["
            r"(\ell_{$i $j} + \tfrac{1}{2} \ell_{$i} \ell_{$j}) "
            r"(\ell_{$k $l} + \tfrac{1}{2} \ell_{$k} \ell_{$l})]",
            r"- $g^{$r $s} (@e_{$i $j,$r} + \tfrac{1}{2} ${T}_{$i $j $r}) "
            r"(@e_{$k $l,$s} + \tfrac{1}{2} ${T}_{$k $l $s})\bigr)",
        ),
        (*_FOURTH, "skewness", "e_connection"),
    ),
    "bartlett": Contraction(
        "$eps",
        (
            r"\tfrac{1}{2} (\gamma^{2}_{\mathrm{Efron}} + $m) - 2 $c + \tfrac{1}{6} "
            + _THREE
            + " ${T}_{$i $k $r} ${T}_{$j $l $s}",
        ),
        ("inverse_metric", "skewness", "risk_improvement", "efron_curvature"),
    ),
    "jeffreys_prior": Contraction(r"\pi_{\mathrm{J}}", (r"\sqrt{\det (${g}_{$i $j})}",), ("metric",)),
    "expansion": Contraction(
        r"$p^{\dagger}",
        (
            r"$p + \frac{$p}{$N} \bigl("
            + _BIAS
            + r" \ell_{$i} + \tfrac{1}{2} $g^{$i $j} "
            + _SECOND
            + r"\bigr)",
        ),
        (*_FOURTH, "bias"),
    ),
    "nonparametric_expansion": Contraction(
        "$p^{*}",
        (
            r"$p + \frac{$p}{$N} \bigl(\bar{k}_{2}(\hat{$omega}^{$i}) \ell_{$i} "
            r"+ \tfrac{1}{2} \bar{s}^{$i $j} " + _SECOND + r"\bigr)",
        ),
        ("score",),
    ),
    "cumulants": Contraction("${kappa}_{$i $j $k}", (r"\mathbb{E}[\ell_{$i $j $k}]",), ("score",)),
    "cumulant_slopes": Contraction(
        "${kappa}_{$i $j}^{($k)}", (r"\mathbb{E}[\ell_{$i $j $k} + \ell_{$i $j} \ell_{$k}]",), ("score",)
    ),
    "cox_snell": Contraction(
        _BIAS,
        (
            r"$kappa^{$i $j} $kappa^{$k $l} "
            r"\bigl(${kappa}_{$j $k}^{($l)} - \tfrac{1}{2} ${kappa}_{$j $k $l}\bigr)",
        ),
        ("metric", "cumulants", "cumulant_slopes"),
    ),
}
# Where both are shown, the m-connection is their sum.
FROM_THE_OTHERS = Contraction(
    "@m_{$i $j,$k}", ("@e_{$i $j,$k} + ${T}_{$i $j $k}",), ("skewness", "e_connection")
)
COX_SNELL_DEFINITIONS = (
    Contraction("${kappa}_{$i $j}", ("- ${g}_{$i $j}",)),
    Contraction("($kappa^{$i $j})", ("(- ${kappa}_{$i $j})^{-1}",)),
)
# For the estimate of a function φ of the parameters, whose subscripts are derivatives.
ESTIMAND = {
    "bias": r"\varphi_{$i} " + _BIAS + r" + \tfrac{1}{2} $g^{$i $j} \varphi_{$i $j}",
    "variance": r"$g^{$i $j} \varphi_{$i} \varphi_{$j}",
}
