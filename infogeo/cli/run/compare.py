"""The ranking of several models, on the terminal and in JSON."""

import infogeo as ig
from infogeo.cli import inputs, output
from infogeo.cli.inputs import Options
from infogeo.cli.problem import formulas, read_rows
from infogeo.cli.run.fit import REJECTED, rows_read
from infogeo.errors import ArgumentError

_CLOSE = 2  # in AIC


def compare(given: Options) -> None:
    """Do what `infogeo compare` asks."""
    output.check_outputs(given)
    models, written = {name: ig.load(name) for name in given["models"]}, formulas(given["regress"])
    if "" in written and len(written) > 1:
        raise ArgumentError("a formula that names no parameter must be the only one.")
    rows = read_rows(given, ["x"], (), 1)
    arguments = {"response": "x" if "x" in rows.arguments["data"] else None} | rows.arguments
    with inputs.reading(given):
        found = ig.compare(
            models=models or None, rng=given["seed"], regress=written.get("", written or None), **arguments
        )
    best, fitted = found.best, [row for row in found.rows if row["model"] in found.fits]
    table = {"model": [row["model"] for row in fitted]}
    if written:
        table["formula on"] = [row["regress"] for row in fitted]
    table["parameters"] = [len(found.fits[row["model"]].estimate) for row in fitted]
    table["log-likelihood"] = [f"{row['log_likelihood']:.2f}" for row in fitted]
    table["AIC"] = [f"{row['aic']:.2f}" for row in fitted]
    table["above best"] = [f"{row['aic'] - best.aic:.2f}" for row in fitted]
    table["p of fit"] = [f"{row['pvalue']:.2g}".replace("nan", "-") for row in fitted]
    table[""] = ["rejected" * (row["pvalue"] < REJECTED) + " " for row in fitted]
    notes = []
    if close := sum(row["aic"] < best.aic + _CLOSE for row in fitted[1:]):
        notes.append(
            f"The data hardly tell the first {close + 1} apart. Their far tails may still differ widely."
        )
    if fitted[0]["pvalue"] < REJECTED:
        notes.append("The data reject even the first.")
    reasons = [
        f"{row['model']}: {row['reason'].split('. ')[0].rstrip('.')}." for row in found.rows if row["reason"]
    ]
    if given["csv"]:
        output.write_csv(given["csv"], {key: [row[key] for row in found.rows] for key in found.rows[0]})
    ranked = [
        row | {"parameters": getattr(found.fits.get(row["model"]), "parameters", None)} for row in found.rows
    ]
    result = {"columns": rows.headings, "observations": best.size, "seed": given["seed"], "models": ranked}
    blocks = [rows_read("Models", given, rows, best), output.aligned(table), output.paragraphs(notes)]
    output.finish(given, result, [*blocks, ["Left out", *output.paragraphs(reasons, "  ")] * bool(reasons)])
