"""A risk study: its repetitions in blocks, run wherever joblib sends them and pooled in one fixed order.

A block's random numbers depend on the seed, the sample size and the block's place, and on nothing else.
"""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np

from infogeo.arguments.scalars import generator
from infogeo.errors import ArgumentError, FitError, LimitError, UnsupportedError
from infogeo.model import Model
from infogeo.risk.checkpoint import Progress, resume, save
from infogeo.risk.expected_gain import leading_term, series
from infogeo.risk.finiteness import require_finite_risk, sizes_with_no_mean
from infogeo.risk.repetition import block_length, run_block
from infogeo.risk.results import RiskStudy
from infogeo.risk.study import Study, declare, describe
from infogeo.risk.tally import merge, tally

MAX_JOBS = 1024
_CONNECTION_SECONDS = 10
_MOST_LOSSES = 3  # of a worker with no block finished in between, before the study is given up


def simulate_risk(
    model: Model,
    at: Mapping[str, Any] | None = None,
    *,
    truth: Model | None = None,
    design: Any = None,
    sizes: int | Iterable[int] = (10, 20, 40),
    methods: str | Sequence[str] = ("nonparametric", "parametric"),
    repetitions: int = 1000,
    resamples: int | None = None,
    sampling: str = "balanced",
    rng: Any = None,
    n_jobs: int | None = None,
    scheduler: str | None = None,
    checkpoint: str | os.PathLike[str] | None = None,
    progress: bool | None = None,
) -> RiskStudy:
    """Return the plug-in's Kullback-Leibler risk less each method's, from the same simulated samples.

    Data come from the model `at` some parameter values, or from another Model, `truth`. `design` is the
    covariates' law: a Model, or a table whose rows are drawn with replacement. `n_jobs` is joblib's, and
    `scheduler` is the address of a Dask cluster; a seed gives the same numbers with any of them. Finished
    work is kept in the folder `checkpoint`, and the same call resumes from it. `progress` shows a bar, by
    default on a terminal only.
    """
    study = declare(model, at, truth, design, sizes, methods, repetitions, resamples, sampling)
    _check_workers(n_jobs, scheduler)
    if not isinstance(checkpoint, str | os.PathLike | None):
        raise ArgumentError(f"checkpoint must be the path of a folder, not {type(checkpoint).__name__}.")
    empty = tally(np.empty((0, len(study.methods))))
    state = Progress(describe(study), _seed(rng), dict.fromkeys(study.sizes, empty))
    require_finite_risk(study)
    heavy = sizes_with_no_mean(study)
    theory, study = series(study), replace(study, leading=leading_term(study))
    folder = None if checkpoint is None else Path(checkpoint)
    if folder:
        state = resume(folder, state, any_seed=rng is None)
    with _cluster(scheduler):
        state = _run(study, state, n_jobs, folder, progress)
    for size, found in state.tallies.items():
        if found.count < 2:
            raise FitError(
                f"of {found.drawn:,} samples of size {size}, {found.no_maximum:,} showed no maximum of the "
                f"likelihood and {found.not_bagged:,} could not be bagged. Use larger sizes."
            )
    return RiskStudy(study.model.name, study.methods, state.seed, tuple(state.tallies.items()), theory, heavy)


def _run(
    study: Study, state: Progress, n_jobs: int | None, folder: Path | None, progress: bool | None
) -> Progress:
    from joblib.externals.loky import BrokenProcessPool
    from tqdm import tqdm

    bar = tqdm(
        total=study.repetitions * len(study.sizes),
        initial=sum(found.drawn for found in state.tallies.values()),
        unit=" samples",
        leave=False,
        disable=None if progress is None else not progress,
    )
    losses = 0
    with bar:
        while losses < _MOST_LOSSES:
            try:
                with closing(_blocks_left(study, state, n_jobs)) as results:
                    for size, found in results:
                        tallies = {**state.tallies, size: merge(state.tallies[size], found)}
                        state, losses = replace(state, tallies=tallies), 0
                        if folder:
                            save(folder, state)
                        bar.update(found.drawn)
                return state
            except BrokenProcessPool:  # joblib gives up on all its processes when one is lost
                losses += 1
    kept = f" Finished work is kept in {folder}." if folder else ""
    raise LimitError(
        f"worker processes were lost {losses} times running, perhaps for lack of memory. Use fewer.{kept}"
    )


def _blocks_left(study: Study, state: Progress, n_jobs: int | None) -> Any:
    """Return a generator of the sample size and the tally of each block that is not done, in order."""
    from joblib import Parallel, delayed

    return Parallel(n_jobs, return_as="generator", batch_size=1)(
        delayed(run_block)(study, state.seed, size, first)
        for size, found in state.tallies.items()
        for first in range(found.drawn, study.repetitions, block_length(study, size))
    )


def _seed(rng: Any) -> int:
    if isinstance(rng, Integral) and int(rng) >= 0:
        return int(rng)
    return int.from_bytes(generator(rng).bytes(16))


def _check_workers(n_jobs: Any, scheduler: Any) -> None:
    if n_jobs is not None and not (isinstance(n_jobs, Integral) and 0 < abs(int(n_jobs)) <= MAX_JOBS):
        raise ArgumentError(
            f"n_jobs must be a number of processes, up to {MAX_JOBS}, or -1 for every core; not {n_jobs!r}."
        )
    if not isinstance(scheduler, str | None) or scheduler == "":
        raise ArgumentError("scheduler must be the address of a Dask scheduler, such as tcp://host:8786.")


@contextmanager
def _cluster(address: str | None) -> Iterator[None]:
    """Send joblib's work to the Dask scheduler at this address, if there is one."""
    if address is None:
        yield
        return
    from joblib import parallel_config

    try:
        from distributed import Client
    except ImportError:
        raise UnsupportedError(
            "a scheduler needs Dask. Install infogeo with its extra, infogeo[dask]."
        ) from None
    try:
        client = Client(address, timeout=_CONNECTION_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise ArgumentError(f"no Dask scheduler answers at {address}: {error}") from None
    with client, parallel_config(backend="dask", client=client):
        yield
