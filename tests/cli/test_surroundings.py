"""What the machine refuses ends in a message."""

import os
import subprocess
import sys

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="uses /dev/full and a limit on memory")


def python(*arguments, **settings):
    settings = {"stdout": subprocess.PIPE, "input": "1\n2\n4\n7\n"} | settings
    return subprocess.run([sys.executable, *arguments], stderr=subprocess.PIPE, text=True, **settings)


def test_a_notebooks_backend_does_not_stop_a_plot(tmp_path):
    arguments = ["-m", "infogeo", "density", "-", "--plot", tmp_path / "a.svg"]
    assert python(*arguments, env=os.environ | {"MPLBACKEND": "inline"}).returncode == 0
    assert "<svg" in (tmp_path / "a.svg").read_text()


@pytest.mark.parametrize("arguments", [["density", "-"], ["density", "-", "--csv", "-"], ["--help"]])
def test_a_full_disk_is_one_line_of_error(arguments):
    with open("/dev/full", "w") as full:
        done = python("-m", "infogeo", *arguments, stdout=full)
    assert (done.returncode, done.stderr) == (
        2,
        "Error: the output cannot be written: No space left on device.\n",
    )


def test_draws_past_the_memory_are_refused():
    code = (
        "import resource, infogeo as ig\n"
        "p = ig.predictive(ig.load('exponential'), [1, 2, 4], method='plugin')\n"
        "resource.setrlimit(resource.RLIMIT_AS, (8 * 10**9,) * 2)\n"
        "p.rvs(10**9)"
    )
    assert "LimitError: 1,000,000,000 draws need" in python("-c", code).stderr
