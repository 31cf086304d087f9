"""Jobs that were slow in version 0.1.0, timed beside that commit. Each runs in a fresh process."""

import compileall
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT, RELEASE = Path(__file__).parents[2], "4a780fa"
SCRIPT = """
import time, numpy as np, infogeo as ig
rng = np.random.default_rng(0)
{setup}
start = time.process_time()
answer = {job}
print(time.process_time() - start, answer)
"""
BIVARIATE_T = """
model = ig.Model(
    "(1 + ((x - a)^2 - 2*r*(x - a)*(y - b) + (y - b)^2)/(s^2*(1 - r^2)*nu))^(-nu/2 - 1)"
    "/(2*pi*s^2*sqrt(1 - r^2))",
    {"x": "real", "y": "real"},
    {"a": "real", "b": "real", "s": "positive", "r": "(-1, 1)", "nu": "positive"},
)"""
NORMAL_INVERSE_GAUSSIAN = """
model = ig.Model(
    "a*d*besselk(1, a*sqrt(d^2 + (x - m)^2))*exp(d*sqrt(a^2 - b^2) + b*(x - m))/(pi*sqrt(d^2 + (x - m)^2))",
    {"x": "real"},
    {"m": "real", "d": "positive", "a": "positive", "b": "(-a, a)"},
)"""
TWO_COVARIATES = """
model = ig.Model(
    "exp(-(y - a - b*u - c*v)^2/(2*s^2))/(s*sqrt(2*pi))",
    {"y": "real"},
    {"a": "real", "b": "real", "c": "real", "s": "positive"},
    covariates={"u": "real", "v": "real"},
)
design = dict(zip("uv", rng.integers(0, 9, (2, 5)).tolist()))"""
LINE = """
z = rng.normal(size=50)
rows = {"y": z + rng.normal(size=50), "z": z}
p = ig.predictive(ig.load("linear_regression"), rows, "nonparametric", rng=0)"""
RISK = 'ig.simulate_risk(ig.load("normal"), {"mu": 0, "sigma": 1}, sizes=20, rng=0).table.improvement[0]'

# The name, the goal, what comes first, and the job, which gives one number to compare.
JOBS = [
    (
        "prediction intervals for 10,000 new rows",
        5,
        LINE,
        "p.given(z=rng.normal(size=10_000)).interval()[1].mean()",
    ),
    ("a risk study of the normal, N = 20, 1000 repetitions", 3, "", RISK),
    ("the bias of the bivariate t", 5, BIVARIATE_T, "len(ig.derive(model).bias)"),
    ("the bias of the normal inverse Gaussian", 5, NORMAL_INVERSE_GAUSSIAN, "len(ig.derive(model).bias)"),
    (
        "`third_order`, two covariates",
        5,
        TWO_COVARIATES,
        'float(ig.derive(model, design).third_order["parametric"])',
    ),
]


def run(folder, setup, job):
    script = SCRIPT.format(setup=setup, job=job)
    return tuple(map(float, subprocess.check_output([sys.executable, "-c", script], cwd=folder).split()))


def compare():
    """Yield a job's name, the peer's, the goal, and the CPU seconds of each."""
    with tempfile.TemporaryDirectory() as folder:
        archive = subprocess.check_output(["git", "archive", RELEASE, "infogeo"], cwd=ROOT)
        subprocess.run(["tar", "-x"], input=archive, cwd=folder, check=True)
        for tree in (ROOT, Path(folder)):  # as pip does, so that neither side's time holds its compilation
            compileall.compile_dir(tree / "infogeo", quiet=1)
        for name, goal, *job in JOBS:
            (ours, found), (theirs, expected) = run(ROOT, *job), run(folder, *job)
            assert abs(found / expected - 1) < 0.01, name
            yield name, "0.1.0", goal, ours, theirs
