"""Plain text and identifiers as LaTeX that pdflatex sets with its base fonts.

No character of the input can act as markup. One that the base fonts lack is shown by its code point.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from string import ascii_lowercase, ascii_uppercase

import sympy

_LOWER = (
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho varsigma sigma tau"
    " upsilon phi chi psi omega varepsilon vartheta varphi"
)
_UPPER = "Gamma Delta Theta Lambda Xi Pi Sigma Upsilon Phi Psi Omega"
GREEK = dict(zip(f"{_LOWER} {_UPPER}".split(), "αβγδϵζηθικλμνξπρςστυϕχψωεϑφΓΔΘΛΞΠΣΥΦΨΩ", strict=True))
# The sample's covariance and bias in the nonparametric expansion.
_SAMPLE = {"sbar": r"{\bar{s}^{#}}", "kbar": r"\bar{k}_{2}(\hat{#})"}
_SHORT = {"lam": "lambda", "lamda": "lambda"}

_MATH = {letter: f"\\{name}" for name, letter in GREEK.items()}
_MATH |= dict(zip("ΑΒΕΖΗΙΚΜΝΟΡΤΧο−′", "ABEZHIKMNOPTXo-'", strict=True))
_MATH |= {
    "≤": r"\leq", "≥": r"\geq", "≠": r"\neq", "≈": r"\approx", "×": r"\times", "·": r"\cdot", "±": r"\pm",
    "→": r"\to", "∞": r"\infty", "∝": r"\propto", "∂": r"\partial", "√": r"\surd", "°": r"{}^\circ",
    "ℓ": r"\ell", "…": r"\ldots", "†": r"\dagger", "∈": r"\in", "∫": r"\int", "⁄": "/",
}  # fmt: skip
_ITALIC = {letter: chr(0x1D434 + place) for place, letter in enumerate(ascii_uppercase + ascii_lowercase)}
_ITALIC["h"] = "ℎ"
_MATH |= {slanted: letter for letter, slanted in _ITALIC.items()}
_TEXT = {sign: f"\\{sign}" for sign in "#$%&_{}"} | {
    "\\": r"\textbackslash{}", "^": r"\textasciicircum{}", "~": r"\textasciitilde{}", "|": r"\textbar{}",
    "<": r"\textless{}", ">": r"\textgreater{}", '"': "''", "`": "{`}", "[": "{[}", "]": "{]}",
    "–": "--", "—": "---", "‘": "`", "’": "'", "“": "``", "”": "''", "ß": r"\ss{}", "æ": r"\ae{}",
    "Æ": r"\AE{}", "œ": r"\oe{}", "Œ": r"\OE{}", "ø": r"\o{}", "Ø": r"\O{}", "ł": r"\l{}", "Ł": r"\L{}",
    "ı": r"\i{}",
}  # fmt: skip
# A combining mark, as an accent in text and in a formula.
_ACCENTS = {
    "\u0300": ("`", "grave"), "\u0301": ("'", "acute"), "\u0302": ("^", "hat"), "\u0303": ("~", "tilde"),
    "\u0304": ("=", "bar"), "\u0306": ("u", "breve"), "\u0307": (".", "dot"), "\u0308": ('"', "ddot"),
    "\u030a": ("r", "mathring"), "\u030b": ("H", "ddot"), "\u030c": ("v", "check"), "\u0327": ("c", ""),
}  # fmt: skip
_SCRIPTS = {"<super>": "textsuperscript", "<sub>": "textsubscript"}
_LONGEST_WORD = 16


def escape(text: str) -> str:
    """Return LaTeX that prints `text`, and that may break inside a word too long for a line."""
    words = []
    for each in text.split():
        letters = [_letter(cluster) for cluster in _clusters(each)]
        joined = (r"\allowbreak{}" if len("".join(letters)) > _LONGEST_WORD * 2 else "").join(letters)
        words.append(joined.replace("$$", ""))
    return " ".join(words)


def _clusters(text: str) -> list[str]:
    return re.findall(r".[\u0300-\u036f]{0,2}", unicodedata.normalize("NFD", text))


def _letter(cluster: str) -> str:
    base, marks = cluster[0], cluster[1:]
    composed = unicodedata.normalize("NFC", cluster)
    if composed in _MATH:
        return f"${{{_MATH[composed]}}}$"
    if marks and base.isalpha() and all(mark in _ACCENTS for mark in marks):
        if base.isascii():
            for mark in marks:
                base = f"\\{_ACCENTS[mark][0]}{{{base}}}"
            return base
        if base in _MATH and _ACCENTS[marks[0]][1]:
            return f"$\\{_ACCENTS[marks[0]][1]}{{{_MATH[base]}}}$"
    if cluster in _TEXT or (cluster.isascii() and cluster.isprintable()):
        return _TEXT.get(cluster, cluster)
    plain = unicodedata.normalize("NFKD", cluster)
    if plain != cluster:
        script = _SCRIPTS.get(unicodedata.decomposition(base).partition(" ")[0])
        return f"\\{script}{{{escape(plain)}}}" if script else escape(plain)
    return "".join(f"{{[U+{ord(character):04X}]}}" for character in composed)


def greek(name: str) -> str:
    """Return the Greek letter that `name` spells, or else `name`."""
    return GREEK.get(_SHORT.get(name, name), name)


def italic(name: str) -> str:
    """Return a name for a sentence: a single letter becomes Greek, or Unicode's mathematical italic."""
    return _ITALIC.get(name) or greek(name)


def upright(text: str) -> str:
    return text.translate({ord(slanted): letter for letter, slanted in _ITALIC.items()})


def verbatim(name: str) -> str:
    """Return an identifier as one italic word in a formula."""
    if re.fullmatch(r"[A-Za-z0-9_]+", name):
        return r"\mathinner{\mathit{" + name.replace("_", r"\_") + "}}"
    return r"\textit{" + "".join(map(_letter, _clusters(name))) + "}"


def word(name: str) -> str:
    letter = greek(name)
    if letter in _MATH and letter not in _ITALIC.values():
        return _MATH[letter]
    return name if re.fullmatch(r"[A-Za-z]|[0-9]+", name) else verbatim(name)


def _identifier(name: str) -> str:
    """Return mu as μ, b0 as b₀ and sigma_x with a subscript."""
    match = re.fullmatch(r"([^\W\d_]+)(?:_?([0-9]+)|_(\w+))?", name)
    if match is None:
        return verbatim(name)
    stem, index = match[1], match[2] or match[3]
    if stem in _SAMPLE and index:
        return _SAMPLE[stem].replace("#", r"\,".join(_identifier(part) for part in index.split("_") if part))
    if index is None:
        return word(stem)
    parts = [word(part) for part in index.split("_") if part]
    return word(stem) + "_{" + r"\,".join(parts) + "}" if parts else verbatim(name)


def symbol_names(symbols: Iterable[sympy.Symbol]) -> dict[sympy.Symbol, str]:
    """Return each symbol's LaTeX. Two that would look alike, such as b0 and b_0, are spelt out."""
    names = {symbol: _identifier(symbol.name) for symbol in symbols}
    uses = Counter(latex for _, latex in {(symbol.name, latex) for symbol, latex in names.items()})
    return {symbol: latex if uses[latex] == 1 else verbatim(symbol.name) for symbol, latex in names.items()}
