"""The ways to predict the next observation: one record each.

The command's help reads these, so nothing heavy is imported until a method is used.
"""

from dataclasses import dataclass
from pkgutil import resolve_name
from typing import Any

SAMPLINGS = ("balanced", "plain")


@dataclass(frozen=True)
class Method:
    name: str
    title: str
    builder: str  # the function from a fit, a number of resamples, a sampling and a generator to an Ensemble
    stream: int  # its random stream in a risk study: stored checkpoints rely on it
    theory: str | None = None  # the bootstrap whose gain it has, to the order of the theory
    resampled: bool = False
    needs_maximum: bool = True

    def build(self, *arguments: Any) -> Any:
        return resolve_name(f"infogeo.prediction.{self.builder}")(*arguments)


METHODS = {
    method.name: method
    for method in (
        Method("calibrated", "Calibrated", "calibrated:calibrated", 7, needs_maximum=False),
        Method("plugin", "Plug-in", "ensemble:plugin", 2),
        Method("nonparametric", "Nonparametric bootstrap", "bagging:nonparametric", 3, "nonparametric", True),
        Method("parametric", "Parametric bootstrap", "bagging:parametric", 4, "parametric", True),
        Method(
            "nonparametric-expansion",
            "Nonparametric expansion",
            "expansion:nonparametric",
            5,
            "nonparametric",
        ),
        Method("parametric-expansion", "Parametric expansion", "expansion:parametric", 6, "parametric"),
    )
}
