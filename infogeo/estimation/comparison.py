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
from infogeo.estimation.significance import quick_test
from infogeo.likelihood.build import Likelihood
from infogeo.likelihood.data import observe
from infogeo.likelihood.given import conditions
from infogeo.likelihood.observations import Observations
from infogeo.model import Model, catalogue_names, load
from infogeo.model.formulas import Regression
from infogeo.model.linked import LinkedModel
from infogeo.model.structure import has_breaks, kinks
from infogeo.quadrature.integrand import rough_log_density
from infogeo.results import progress

if TYPE_CHECKING:
    import pandas as pd

MAX_MODELS = 1000
_ANY_VALUES = Model("exp(-abs(x - m))/2", {"x": "real"}, {"m": "real"})  # reads data for no model yet
_LARGEST_TYPICAL_COUNT = 50  # whole numbers that are larger, and never 0, are more likely measurements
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
        formats = {"log_likelihood": "{:.2f}".format, "aic": "{:.2f}".format, "pvalue": "{:.2g}".format}
        return shown.to_string(index=False, formatters=formats, na_rep="")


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


def _varying(fit: Fit) -> str:
    assert isinstance(fit.model, LinkedModel)
    return ", ".join(name for name, _ in fit.model.regression.formulas)


def _measure(fit: Fit) -> tuple[bool, frozenset[float]]:
    """Return what sets a likelihood's unit: whether it is of counts, and the atoms in the data."""
    places = atom_places(fit.model)
    return fit.model.discrete, frozenset(places[np.isin(places, fit.observations.values)].tolist())


def _responses(fit: Fit) -> frozenset[bytes]:
    """Return the exact values of each variable, to tell whether two fits are to the same ones."""
    seen = fit.observations
    return frozenset(seen.columns[name][~seen.censored].tobytes() for name in fit.model.variables)


def _variants(model: Model | Regression, regress: Any) -> list[Model | Regression]:
    if regress is None:
        return [model]
    if isinstance(regress, str):
        return [
            model.regress({name: regress})
            for name in (model.base if isinstance(model, Regression) else model).parameters
        ]
    return [model.regress(regress)]


def _best_fit(problems: list[tuple[Likelihood, Any]]) -> Fit:
    """Return the fit with the highest likelihood, or raise the first one's reason for having none."""
    fits, errors = [], []
    for problem in problems:
        try:
            if _rests_on_spike(fit := infer(*problem, None).fit):
                raise FitError("its maximum is a spike on a few values, where the likelihood has no bound.")
            fits.append(fit)
        except InfogeoError as error:
            errors.append(error)
    if not fits:
        raise errors[0]
    return max(fits, key=lambda fit: round(fit.log_likelihood, 6))


def compare(
    data: Any = None, models: Any = None, rng: Any = None, *, regress: Any = None, **recording: Any
) -> Comparison:
    """Fit several models, and rank them by AIC. By default they are the catalogue's that suit the data.

    `models` lists Models, catalogue names or files, or maps a name to each. `data` and the keywords
    `response`, `censored`, `lower`, `upper`, `truncated` and `counts` are as for `fit`. `regress` maps
    parameters to formulas, or is one formula, which each model takes on the parameter that fits it best.
    """
    if unknown := recording.keys() - {"response", "censored", "lower", "upper", "truncated", "counts"}:
        raise ArgumentError(f"compare has no argument {min(unknown)!r}.")
    rng, catalogue = generator(rng), models is None
    chosen = _named(catalogue_names() if catalogue else models)
    if catalogue:
        # What is wrong with the data or a formula is said once, here.
        formula = " + ".join(regress.values()) if isinstance(regress, Mapping) else regress
        counts = _are_counts(observe(_variants(_ANY_VALUES, formula)[0], data, **recording)[0].observations)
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
                problems = [read(each, data, **recording) for each in _variants(model, regress)]
            except (DataError, ArgumentError) as error:
                reasons |= {} if catalogue else {name: str(error)}
                continue
            try:
                fits[name] = _best_fit(problems)
                pvalues[name] = quick_test(fits[name], stream).pvalue
            except InfogeoError as error:
                reasons[name] = f"{'not tested: ' * (name in fits)}{error}"
    if not fits and not reasons:
        raise DataError("no model in the catalogue has a support that holds these values.")
    if fits:
        counts = _are_counts(next(iter(fits.values())).observations)
        measure = max(map(_measure, fits.values()), key=lambda each: (each[0] == counts, len(each[1])))
        for name in [name for name, fit in fits.items() if _measure(fit) != measure]:
            del fits[name]
            reasons[name] = "a density and a mass function cannot be ranked against each other."
    if len({_responses(fit) for fit in fits.values()}) > 1:
        raise ArgumentError(
            "the models take different columns for their variables, so their likelihoods cannot be "
            "ranked. Name one with response=, or give models of the same variables."
        )
    order = [*sorted(fits, key=lambda name: fits[name].aic), *[name for name in reasons if name not in fits]]
    rows = [
        {
            "model": name,
            "log_likelihood": fits[name].log_likelihood if name in fits else np.nan,
            "aic": fits[name].aic if name in fits else np.nan,
            "pvalue": pvalues.get(name, np.nan) if name in fits else np.nan,
            "reason": reasons.get(name),
        }
        | ({} if regress is None else {"regress": _varying(fits[name]) if name in fits else None})
        for name in order
    ]
    return Comparison(tuple(rows), {name: fits[name] for name in order if name in fits})
