"""The speed of bagging against loops in R, where `Rscript` is on the path and has fitdistrplus."""

import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np

from tests.benchmarks import bagging

# For some of the bagging jobs: the peer's name, and its fit of the matrix `rows`, in the model's order.
PEERS = {
    "weibull": ("R fitdist", 'fitdistrplus::fitdist(rows[, "x"], "weibull")$estimate'),
    "gamma": ("R fitdist", 'fitdistrplus::fitdist(rows[, "x"], "gamma")$estimate^c(1, -1)'),
    "logistic": ("R glm.fit", 'glm.fit(cbind(1, rows[, -1]), rows[, "y"], family = binomial())$coefficients'),
}
SCRIPT = """
data <- as.matrix(read.csv("data.csv"))
draws <- as.matrix(read.table("draws.txt")) + 1
fit <- function(draw) {{ rows <- data[draw, , drop = FALSE]; {fit} }}
invisible(apply(draws[1:5, ], 1, fit))
time <- system.time(estimates <- apply(draws, 1, fit))
cat(time[["user.self"]] + time[["sys.self"]], format(estimates, digits = 15))
"""


def installed():
    command = ["Rscript", "-e", "library(fitdistrplus)"]
    return bool(shutil.which("Rscript")) and subprocess.run(command, capture_output=True).returncode == 0


def _loop(fit, data, draws):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        table = np.column_stack(list(data.values()))
        np.savetxt(folder / "data.csv", table, delimiter=",", header=",".join(data), comments="")
        np.savetxt(folder / "draws.txt", draws, fmt="%d")
        (folder / "loop.R").write_text(SCRIPT.format(fit=fit))
        printed = subprocess.check_output(["Rscript", "loop.R"], cwd=folder, text=True)
    seconds, *estimates = map(float, printed.split())
    return seconds, np.reshape(estimates, (len(draws), -1))


def compare():
    """Yield a job's name, the peer's, and the CPU seconds of each for one resample."""
    for job in bagging.jobs():
        for word, (peer, fit) in PEERS.items():
            if word in job.name.lower():
                yield job.name, peer, *bagging.compare(job, 1000, lambda d, f=fit, j=job: _loop(f, j.data, d))
