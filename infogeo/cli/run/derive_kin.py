"""`infogeo derive` for a wrong model, and for the error of a kernel estimate."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from infogeo.cli import formulas, inputs, output
from infogeo.cli.sections import blocks
from infogeo.derivation import derive_kernel_error
from infogeo.model import Model, load

_POINTWISE = ("bias", "variance", "standardized_bias", "bandwidth")


def _number_lines(values: Mapping[str, Any]) -> list[str]:
    def text(value: Any) -> str:
        if isinstance(value, Mapping):
            return ", ".join(f"{name} = {text(item)}" for name, item in value.items())
        return f"[{', '.join(map(text, value))}]" if np.ndim(value) else formulas.number(float(value), None)

    room = max(map(len, values))
    return [f"  {name.replace('_', ' '):{room}}   {text(value)}" for name, value in values.items()]


def _finish(
    given: inputs.Options, found: Any, models: dict[str, Model], values: dict[str, Any], heading: list[str]
) -> None:
    if given["latex"]:
        output.write(given["latex"], found.latex(standalone=True).encode())
    if given["as_json"]:
        output.show_json(
            {key: formulas.declaration(model) for key, model in models.items()} | formulas.listed(values)
        )
    else:
        shown = [_number_lines(values)] if given["at"] else list(blocks(found.sections()))[len(models) :]
        output.finish(given, None, [heading + formulas.place("at", given["at"]), *shown])


def misspecified(given: inputs.Options, model: Model) -> None:
    from infogeo.misspecification.moments import Moments
    from infogeo.misspecification.result import derive_misspecified

    truth = load(given["truth"])
    found = derive_misspecified(model, truth, inputs.design(given, model))
    source = found.at(given["at"]) if given["at"] else found
    names = [*Moments.__dataclass_fields__, *(() if given["at"] else ("equations", "condition"))]
    first, *rest = formulas.heading(truth)
    heading = [*formulas.heading(model), "", f"The truth is {first}", *rest]
    _finish(
        given,
        found,
        {"model": model, "truth": truth},
        {name: getattr(source, name) for name in names},
        heading,
    )


def kernel_error(given: inputs.Options, model: Model) -> None:
    """--at also sets the sample size and the bandwidth's constant, by their names in the formulas."""
    found, point = derive_kernel_error(model, given["kernel_error"]), dict(given["at"])
    size, constant = (
        inputs.number(s.name, point.pop(s.name, "1")) for s in (found.sample_size, found.constant)
    )
    source = found.at(point, size, constant) if given["at"] else found
    heading = [*formulas.heading(model), f"  estimated with the {found.kernel.capitalize()} kernel"]
    _finish(given, found, {"model": model}, {name: getattr(source, name) for name in _POINTWISE}, heading)
