"""From the argument MODEL, with its options, to a model."""

import os
import re

from infogeo.cli.inputs import Options
from infogeo.errors import ArgumentError
from infogeo.model import Model, load


def read_model(options: Options) -> Model:
    """Return the model that a name, a file or a typed density declares."""
    text = options["model"]
    declared = {
        f"{role}s": options[role] for role in ("variable", "parameter", "constant", "covariate", "atom")
    }
    formula = not os.path.exists(text) and not text.lower().endswith(".toml") and re.search(r"[*^(]", text)
    if (
        declared["variables"]
        and not (formula or re.search(r"[-+/]", text))
        and text not in options["variable"]
    ):
        raise ArgumentError(
            f"--variable goes with a typed density, but {text!r} is a name. Did you mean --column?"
        )
    if declared["variables"]:
        found = Model(**{options["form"] or "density": text}, **declared, support=options["support"])
    elif formula or any(declared.values()) or options["support"] or options["form"]:
        raise ArgumentError(
            "a typed density needs its names declared, as in: "
            "'rate*exp(-rate*x)' --variable x=positive --parameter rate=positive. "
            "To set a value in a named model, use --fix."
        )
    else:
        found = load(text)
    return found.fix(options["fix"]) if options["fix"] else found


def title(model: Model) -> str:
    return model.name or "The model"
