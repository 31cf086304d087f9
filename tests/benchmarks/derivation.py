"""The speed of `derive` against `sympy.integrate`, and of the other symbolic jobs.

Every timing is in a fresh child process, so that no cache helps either side.
"""

import json
import multiprocessing
import signal
import time
from itertools import combinations_with_replacement
from pathlib import Path

import numpy as np
import sympy as sp

import infogeo as ig
from infogeo.derivation import derive

TARGET, CUT_OFF = 20, 15
RECORDS = json.loads((Path(__file__).parents[1] / "derivation" / "geometry.json").read_text())


def _declared(record):
    return ig.Model(record["density"], record["variables"], record["parameters"])


def _ours(record):
    start = time.process_time()
    d = derive(_declared(record))
    d.metric, d.e_connection, d.m_connection, d.bias, d.risk_improvement  # noqa: B018
    seconds = time.process_time() - start
    np.testing.assert_allclose(d.at(record["at"]).metric, record["values"]["metric"], atol=1e-9)
    return seconds


class _CutOff(BaseException):
    """Not an Exception, since sympy catches those."""


def _stop(*_):
    raise _CutOff


def _peer(record):
    """Return the seconds that sympy takes for -E[l_ab], and whether it ends with the right closed form."""
    model = _declared(record)
    limits = [(model.symbols[name], d.low, d.high) for name, d in reversed(list(model.variables.items()))]
    pairs = list(combinations_with_replacement(range(len(model.parameters)), 2))
    signal.signal(signal.SIGVTALRM, _stop)
    start = time.process_time()
    signal.setitimer(signal.ITIMER_VIRTUAL, CUT_OFF)
    try:
        hessian = sp.hessian(model.log_density, model.parameter_symbols)
        metric = [-sp.integrate(hessian[pair] * model.density, *limits) for pair in pairs]
        seconds = time.process_time() - start
        values = [entry.subs(model.point(record["at"])) for entry in metric]
        expected = [record["values"]["metric"][a][b] for a, b in pairs]
        closed = not any(value.has(sp.Integral) for value in values)
        return seconds, closed and np.allclose([complex(value) for value in values], expected)
    except (_CutOff, Exception):
        return min(CUT_OFF, time.process_time() - start), False
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)


def _in_children(job, arguments):
    with multiprocessing.get_context("fork").Pool(1, maxtasksperchild=1) as pool:
        return pool.map(job, arguments, chunksize=1)


def compare():
    """Return the geometric means of our CPU seconds and the peer's, and a remark."""
    continuous = [record for record in RECORDS if not _declared(record).discrete]
    ours, (theirs, right) = (
        _in_children(_ours, continuous),
        zip(*_in_children(_peer, continuous), strict=True),
    )
    remark = (
        f"Over {len(ours)} continuous models, ours has a median of {np.median(ours):.2f} s "
        f"and a longest time of {max(ours):.1f} s. sympy.integrate gave the right metric for {sum(right)}."
    )
    return *(float(np.exp(np.log(times).mean())) for times in (ours, theirs)), remark


_JOBS = {
    "`.at()` with no closed form, first call (skew normal)": lambda: (
        derive(ig.load("skew_normal")).at({"mu": 0, "s": 1, "a": 2}).risk_improvement
    ),
    "`.at(digits=50)` with no closed form (Gompertz)": lambda: (
        derive(ig.load("gompertz")).at({"b": 1, "eta": 2}, digits=50).risk_improvement
    ),
    "`third_order` (gamma)": lambda: derive(ig.load("gamma")).third_order,
    "`lambdify` of the extreme-value bias, first call, at 100,000 shapes": lambda: derive(
        ig.load("gev")
    ).lambdify("bias")(0, 1, np.linspace(-0.3, 0.5, 100_000)),
    "every formula and the LaTeX report (Weibull)": lambda: derive(ig.load("weibull")).latex(),
    "every formula and the LaTeX report (extreme-value)": lambda: derive(ig.load("gev")).latex(),
}


def _timed(name):
    start = time.process_time()
    _JOBS[name]()
    return time.process_time() - start


def other_jobs():
    return dict(zip(_JOBS, _in_children(_timed, list(_JOBS)), strict=True))
