"""Every example in the README and the manual runs, in a scratch folder that holds a copy of examples/.

A page's Python blocks run in order in one namespace. Each `infogeo` line of its shell blocks runs too.
A block that opens with title="NAME" is first saved under that name.

A text block directly after an example must be a run of the lines that it prints. A line "..." stands for any.
"""

import re
import shlex
import shutil
import subprocess
import sys
from itertools import pairwise
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^ *```(\w*)([^\n]*)\n(.*?)^ *```", re.MULTILINE | re.DOTALL)
COMMAND = re.compile(r"(?:^|&&|\$ )\s*(?:\S*/)?infogeo ((?:(?!&&).)*)", re.MULTILINE)
BREAK = "-- end of an example --"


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


def is_excerpt(shown, output):
    lines = [line.rstrip() for line in shown.strip("\n").splitlines()]
    pattern = "".join("(?:.*\n)*" if line.strip() == "..." else f"{re.escape(line)} *\n" for line in lines)
    return bool(re.search(f"^{pattern}", output + "\n", re.MULTILINE))


@pytest.mark.slow
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.setenv("MPLBACKEND", "agg")
    monkeypatch.setenv("PYTHONIOENCODING", "utf-8")
    monkeypatch.setenv("COLUMNS", "100")
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    text = page.read_text(encoding="utf-8")
    blocks, printed = list(BLOCK.finditer(text)), {}
    for block in blocks:
        language, details, code = block.groups()
        if name := re.search(r'title="([^"]+)"', details):
            (tmp_path / name[1]).write_text(code, encoding="utf-8")
        elif language in ("sh", "bash", "shell", "console"):
            for line in COMMAND.findall(code.replace("\\\n", " ")):
                output = run(["-m", "infogeo", *shlex.split(line, comments=True)], tmp_path)
                assert output
                printed[block] = printed.get(block, "") + output
    if examples := [block for block in blocks if block[1] == "python"]:
        (tmp_path / "page.py").write_text(
            f"print({BREAK!r})\n".join(block[3] for block in examples), encoding="utf-8"
        )
        printed |= dict(zip(examples, run(["page.py"], tmp_path).split(BREAK), strict=True))
    stale = [
        f"{page.name}, line {text.count(chr(10), 0, shown.start()) + 1}, is out of date. "
        f"The example prints:\n{printed[example]}"
        for example, shown in pairwise(blocks)
        if example in printed and shown[1] == "text" and not text[example.end() : shown.start()].strip()
        if not is_excerpt(shown[3], printed[example])
    ]
    assert not stale, "\n".join(stale)


def test_an_excerpt_may_leave_lines_out_but_not_change_one():
    output = "a = 1\nb = 2.5\nc = 3  \nd = 4\n"
    assert is_excerpt("b = 2.5\nc = 3\n", output)
    assert is_excerpt("a = 1\n  ...\nd = 4\n", output)
    assert not is_excerpt("a = 1\nc = 3\n", output)
    assert not is_excerpt("b = 2\n", output)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    prose = BLOCK.sub("", page.read_text(encoding="utf-8"))
    targets = re.findall(r"\]\((?!\w+:|#)([^)#\s]+)", re.sub(r"`[^`]*`", "", prose))
    assert [target for target in targets if not (page.parent / target).exists()] == []
