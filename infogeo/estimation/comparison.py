"""Several models fitted to the same data, ranked by AIC, each with its test of fit."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from infogeo.arguments.scalars import generator
from infogeo.compiler.design import base_parameters
from infogeo.compiler.log_density import atom_places
from infogeo.errors import ArgumentError, DataError, FitError, InfogeoError, LimitError
from infogeo.estimation.fit import Fit
from infogeo.estimation.fitting import infer, read
from infogeo.estimation.significance import goodness_of_fit
from infogeo.likelihood.data import observe
from infogeo.likelihood.given import conditions
from infogeo.likelihood.observations import Observations
from infogeo.model import Model, catalogue_names, load
from infogeo.model.formulas import Regression
from infogeo.model.structure import has_breaks, kinks
from infogeo.quadrature.integrand import rough_log_density
from infogeo.results import progress

if TYPE_CHECKING:
    import pandas as pd

MAX_MODELS = 1000
_ANY_VALUES = Model("exp(-abs(x))/2", {"x": "real"})  # reads the data before a model is chosen
_LARGEST_TYPICAL_COUNT = 50  # whole numbers that are larger, and never 0, are more likely measurements
_ENOUGH = 25  # simulated statistics above the data's, after which a p-value is known to a fifth of itself
_MOST_TESTED_ROWS = 20_000
_SPIKE_VALUES = 4


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """The models, best first and unfitted last. `fits` holds each fit by its model's name."""

    rows: tuple[dict[str, Any], ...]
    fits: Mapping[str, Fit]

    @property
    def table(self) -> "pd.DataFrame":
        import pandas as pd

        return pd.DataFrame(list(self.rows))

    @property
    def best(self) -> Fit:
        if not self.fits:
            raise FitError(f"no model could be fitted. For {self.rows[0]['model']}: {self.rows[0]['reason']}")
        return self.fits[self.rows[0]["model"]]

    def __repr__(self) -> str:
        shown = self.table.assign(reason=lambda table: table.reason.fillna("").str.slice(0, 60))
        return shown.to_string(index=False, float_format="{:.6g}".format, na_rep="")


def _named(models: Any) -> dict[str, Model | Regression]:
    if isinstance(models, str | Model | Regression) or not isinstance(models, Iterable):
        models = [models]
    found: dict[str, Model | Regression] = {}
    for key, each in models.items() if isinstance(models, Mapping) else ((None, each) for each in models):
        model = each if isinstance(each, Model | Regression) else load(each)
        name = str(key or (each if isinstance(each, str) else model.name) or f"model {len(found) + 1}")
        found[name if name not in found else f"{name} ({len(found) + 1})"] = model
        if len(found) > MAX_MODELS:
            raise LimitError(f"at most {MAX_MODELS:,} models can be compared.")
    if not found:
        raise ArgumentError("models is empty. Give some, or None for the catalogue.")
    return found


def _are_counts(seen: Observations) -> bool:
    x = seen.bounds[np.isfinite(seen.bounds)]
    whole = len(x) and np.all(x == np.floor(x)) and x.min() >= 0 and seen.censored.mean() < 0.5
    return bool(
        whole and (np.any(seen.values[~seen.censored] == 0) or np.median(x) <= _LARGEST_TYPICAL_COUNT)
    )


@np.errstate(all="ignore")
def _rests_on_spike(fit: Fit) -> bool:
    """Tell whether the fitted density has a peak that is far narrower than the data, on just a few values."""
    base, seen = fit.likelihood.base, fit.likelihood.distinct
    (name, *others), exact = base.variables, seen.take(~seen.censored)
    if others or base.discrete or kinks(base) or not has_breaks(base, name) or exact.rows < 2:
        return False
    parameters, x = (
        [p[:, 0] for p in base_parameters(fit.model, exact.columns, fit.estimate[None])],
        exact.values,
    )
    gaps = np.abs(x - np.median(x))
    step = np.minimum(1e-5 * (np.median(gaps) or gaps.mean()), np.where(x.min() > 0, 1e-3 * x, np.inf))
    down, here, up = rough_log_density(base)(
        {**exact.columns, name: x + np.outer([-1, 0, 1], step)}, parameters
    )
    widths = np.nan_to_num(step / np.sqrt(2 * here - up - down), nan=np.inf)
    widths[np.abs(up - down) / 2 * widths / step > 2] = np.inf  # on a slope, not near a peak
    peak = widths.argmin()
    narrow = widths[peak] < 0.1 * min(np.median(gaps) or gaps.mean(), x[peak] if x.min() > 0 else np.inf)
    return bool(narrow and len(np.unique(x[np.abs(x - x[peak]) < 3 * widths[peak]])) <= _SPIKE_VALUES)


def _measure(fit: Fit) -> tuple[bool, frozenset[float]]:
    """Return what sets a likelihood's unit: whether it is of counts, and the atoms in the data."""
    places = atom_places(fit.model)
    return fit.model.discrete, frozenset(places[np.isin(places, fit.observations.values)].tolist())


def compare(data: Any = None, models: Any = None, rng: Any = None, **recording: Any) -> Comparison:
    """Fit several models, and rank them by AIC. By default they are the catalogue's that suit the data.

    `models` lists Models, catalogue names or files, or maps a name to each. `data` and the keywords
    `response`, `censored`, `lower`, `upper`, `truncated` and `counts` are as for `fit`.
    """
    if unknown := recording.keys() - {"response", "censored", "lower", "upper", "truncated", "counts"}:
        raise ArgumentError(f"compare has no argument {min(unknown)!r}.")
    rng, catalogue = generator(rng), models is None
    chosen = _named(catalogue_names() if catalogue else models)
    if catalogue:
        counts = _are_counts(observe(_ANY_VALUES, data, **recording)[0].observations)
        chosen = {
            n: m
            for n, m in chosen.items()
            if isinstance(m, Model) and len(m.variables) == 1 and not conditions(m) and m.discrete == counts
        }
    fits: dict[str, Fit] = {}
    reasons: dict[str, str] = {}
    pvalues: dict[str, float] = {}
    with progress(len(chosen), "models") as bar:
        for (name, model), stream in zip(chosen.items(), rng.spawn(len(chosen)), strict=True):
            bar.update()
            try:
                problem = read(model, data, **recording)
            except DataError as error:
                reasons |= {} if catalogue else {name: str(error)}
                continue
            try:
                if _rests_on_spike(fit := infer(*problem, None).fit):
                    raise FitError(
                        "its maximum is a spike on a few values, where the likelihood has no bound."
                    )
                fits[name] = fit
                if fit.size <= _MOST_TESTED_ROWS:
                    pvalues[name] = goodness_of_fit(fit, None, stream, _ENOUGH).pvalue
            except InfogeoError as error:
                reasons[name] = f"{'not tested: ' * (name in fits)}{error}"
    if fits:
        first, counts = next(iter(fits.values())), _are_counts(next(iter(fits.values())).observations)
        measure = _measure(next((fit for fit in fits.values() if fit.model.discrete == counts), first))
        for name in [name for name, fit in fits.items() if _measure(fit) != measure]:
            del fits[name]
            reasons[name] = "a density and a mass function cannot be ranked against each other."
    order = [*sorted(fits, key=lambda name: fits[name].aic), *[name for name in reasons if name not in fits]]
    rows = [
        {
            "model": name,
            "log_likelihood": fits[name].log_likelihood if name in fits else np.nan,
            "aic": fits[name].aic if name in fits else np.nan,
            "pvalue": pvalues.get(name, np.nan) if name in fits else np.nan,
            "reason": reasons.get(name),
        }
        for name in order
    ]
    return Comparison(tuple(rows), {name: fits[name] for name in order if name in fits})
