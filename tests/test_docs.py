"""Every example in the README and the manual runs, in a scratch folder that holds a copy of examples/.

A page's Python blocks run in order in one namespace. Each `infogeo` line of its shell blocks runs too.
A block that opens with title="NAME" is first saved under that name.
"""

import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^ *```(\w*)([^\n]*)\n(.*?)^ *```", re.MULTILINE | re.DOTALL)
COMMAND = re.compile(r"(?:^|&&|\$ )\s*(?:\S*/)?infogeo ((?:(?!&&).)*)", re.MULTILINE)


def run(arguments, folder):
    done = subprocess.run(
        [sys.executable, "-W", "error", *arguments],
        cwd=folder,
        capture_output=True,
        encoding="utf-8",
        check=False,
    )
    assert done.returncode == 0, f"{shlex.join(arguments)}\n{done.stderr}"
    return done.stdout


@pytest.mark.slow
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.setenv("MPLBACKEND", "agg")
    monkeypatch.setenv("PYTHONIOENCODING", "utf-8")
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    blocks = BLOCK.findall(page.read_text(encoding="utf-8"))
    for language, details, code in blocks:
        if name := re.search(r'title="([^"]+)"', details):
            (tmp_path / name[1]).write_text(code, encoding="utf-8")
        elif language in ("sh", "bash", "shell", "console"):
            for line in COMMAND.findall(code.replace("\\\n", " ")):
                assert run(["-m", "infogeo", *shlex.split(line, comments=True)], tmp_path)
    if script := "\n".join(code for language, _, code in blocks if language == "python"):
        (tmp_path / "page.py").write_text(script, encoding="utf-8")
        run(["page.py"], tmp_path)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    prose = BLOCK.sub("", page.read_text(encoding="utf-8"))
    targets = re.findall(r"\]\((?!\w+:|#)([^)#\s]+)", re.sub(r"`[^`]*`", "", prose))
    assert [target for target in targets if not (page.parent / target).exists()] == []
