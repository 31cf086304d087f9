"""The CPU time of whole commands, from the start of their process."""

import resource
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

EXAMPLES = Path(__file__).parents[2] / "examples"


def seconds(*arguments, repeats=2):
    times = []
    for _ in range(repeats):
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        subprocess.run([sys.executable, *map(str, arguments)], check=True, capture_output=True, cwd=EXAMPLES)
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        times.append(after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime)
    return min(times)


def other_jobs():
    yield "`python -c 'import numpy'`", seconds("-c", "import numpy", repeats=5)
    yield "`infogeo --help`", seconds("-m", "infogeo", "--help", repeats=5)
    with tempfile.TemporaryDirectory() as folder:
        million = Path(folder) / "million.csv"
        np.savetxt(million, np.random.default_rng(0).weibull(2, 10**6), fmt="%.8g", header="x", comments="")
        for line in (
            "derive weibull",
            "predict weibull ball_bearings.csv",
            "risk normal --at mu=0,sigma=1 --sizes 20 --repetitions 1000",
            "intensity departures.csv --period 1d",
            "fit weibull million.csv",
            "density million.csv",
        ):
            words = [million if word == million.name else word for word in line.split()]
            yield f"`infogeo {line}`", seconds("-m", "infogeo", *words)
