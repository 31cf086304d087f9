"""Running pdflatex for a test."""

import re
import shutil
import subprocess

import pytest


def faults(source, folder):
    """Return what pdflatex finds wrong with a document: errors, lines past the margin and missing glyphs."""
    if shutil.which("pdflatex") is None:
        pytest.skip("pdflatex is not installed, so the LaTeX was not compiled")
    (folder / "page.tex").write_text(source, encoding="utf-8")
    command = ["pdflatex", "-interaction=nonstopmode", "-no-shell-escape", "page.tex"]
    subprocess.run(command, cwd=folder, capture_output=True, check=False, timeout=600)
    log = (folder / "page.log").read_text(errors="replace")
    found = re.findall(r"^(?:!|Overfull|Missing character).*", log, re.MULTILINE)
    return found if "Output written" in log else [*found, "no output"]


def pages(folder):
    """Return how many pages the document that was last set in the folder has."""
    return int(
        re.search(r"\((\d+) pages?", (folder / "page.log").read_text(errors="replace").replace("\n", ""))[1]
    )
