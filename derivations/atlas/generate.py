"""Derive every catalogue model's metric, bias and gains in risk, as a page and as a PDF's source.

python derivations/atlas/generate.py            # rewrites docs/atlas.md and derivations/atlas/atlas.tex
pdflatex derivations/atlas/atlas.tex
"""

import re
from pathlib import Path

import infogeo as ig
from infogeo.derivation import report
from infogeo.latex import Section
from infogeo.latex.pages import chapter, displays, enclose
from infogeo.latex.text import upright

HERE = Path(__file__).resolve().parent
LONGEST_ON_PAGE = 40  # lines
SECTIONS = (*report.HEADLINE, "bayes_improvement")
TITLE = "Atlas of distributions"
INTRODUCTION = (
    "Each entry is derived from its density alone. g is the Fisher information in one observation. From N "
    "observations, the maximum-likelihood estimate has the bias k₂/N, and bootstrap prediction lowers the "
    "plug-in's Kullback–Leibler risk by c/N², each to leading order. The Bayesian predictive of Jeffreys' "
    "prior lowers it by the c marked J, over N². Where a model has one of these letters, another stands in. "
    "ℓ is the log-density, with subscripts for its derivatives, and a repeated index is summed. "
    "Components that are zero, or that "
    "follow by symmetry, are left out. ψ is the digamma function, ζ the zeta function and γ Euler's constant."
)

Entry = tuple[str, str, list[Section]]


def entry(name: str) -> Entry:
    """Return a model's name in the catalogue, its title and its formulas."""
    model = ig.load(name)
    design, remarks = None, []
    if model.covariates:
        design = dict.fromkeys(model.covariates, (0, 1))
        remarks.append(
            Section("", [], "The design has two groups of equal size, with the covariate at 0 and 1.")
        )
    declaration, *derived = report.sections(ig.derive(model, design), SECTIONS)
    # The introduction says once what each symbol means.
    bare = [Section("", part.formulas, "" if part.formulas else part.text) for part in derived]
    return name, model.name or name, [declaration, *remarks, *bare]


def latex(entries: list[Entry]) -> str:
    """Return the source of the PDF."""
    chapters = [chapter(title, sections) for _, title, sections in entries]
    return enclose("\n".join([chapter(TITLE, [Section("", [], INTRODUCTION)]), *chapters]))


def markdown(entries: list[Entry]) -> str:
    """Return the page of the manual."""
    anchors = {title: re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for _, title, _ in entries}
    parts = [
        f"# {TITLE}",
        INTRODUCTION,
        "This page is written by `derivations/atlas/generate.py`, as is `derivations/atlas/atlas.tex`, "
        "from which pdflatex makes the PDF.",
        " · ".join(f"[{title}](#{anchor})" for title, anchor in anchors.items()),
    ]
    for name, title, sections in entries:
        parts += [f"## {title}", f"`infogeo derive {name}`"]
        for section, rows in zip(sections, displays(sections), strict=True):
            if len(rows) > LONGEST_ON_PAGE:  # what follows may use names defined here
                parts.append("The rest is too long for this page, and is in the PDF.")
                break
            parts += [upright(section.text)] * bool(section.text)
            body = " \\\\\n".join(rows)
            parts += [f"```math\n\\begin{{aligned}}\n{body}\n\\end{{aligned}}\n```"] * bool(rows)
    return "\n\n".join(parts) + "\n"


def files() -> dict[Path, str]:
    """Return the atlas's two files, as they should be."""
    entries = [entry(name) for name in ig.catalogue_names()]
    return {HERE / "atlas.tex": latex(entries), HERE.parents[1] / "docs" / "atlas.md": markdown(entries)}


def main() -> None:
    for path, text in files().items():
        path.write_text(text, encoding="utf-8")


if __name__ == "__main__":
    main()
