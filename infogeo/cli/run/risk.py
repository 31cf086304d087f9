"""A risk study, as a table."""

from infogeo.cli import inputs, output
from infogeo.cli.declaration import read_model, title
from infogeo.cli.inputs import Options
from infogeo.model import load
from infogeo.risk import simulate_risk

_PASSED_ON = ("sizes", "methods", "repetitions", "resamples", "sampling", "scheduler", "checkpoint")
_ALWAYS_SHOWN = ("improvement", "standard_error", "theory")


def risk(given: Options) -> None:
    """Do what `infogeo risk` asks."""
    output.check_outputs(given)
    model = read_model(given)
    truth = load(given["truth"]).fix(given["at"]) if given["truth"] else None
    study = simulate_risk(
        model,
        at=given["at"] if truth is None else None,
        truth=truth,
        design=inputs.design(given, model),
        rng=given["seed"],
        n_jobs=given["jobs"],
        **{name: given[name] for name in _PASSED_ON},
    )
    table = study.table.to_dict("list")
    output.write_files(given, table, study.plot)
    heading = (
        f"{title(model)}: the plug-in's risk minus each method's, "
        f"from {given['repetitions']:,} samples of each size"
    )
    shown = {
        name.replace("_", " "): values
        for name, values in table.items()
        if name in _ALWAYS_SHOWN or (name != "repetitions" and any(values))
    }
    output.finish(
        given,
        {"model": model.name, "seed": given["seed"], "table": output.records(table), "notes": study.notes},
        [
            output.paragraphs([heading]),
            output.aligned(shown, 3),
            output.paragraphs(study.notes),
        ],
    )
