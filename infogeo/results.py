"""What results have in common: the digits that they print, their summary, and arrays that stay read-only.

The command's help imports this module, so NumPy is imported only by the functions that take arrays.
"""

import dataclasses
import math
import textwrap
from collections.abc import Iterable
from functools import cache, partial
from typing import Any

_FEWEST_DIGITS = 5
_MOST_DIGITS = 16  # all that a double holds


def _digits(size: float, resolution: float, fewest: int) -> int:
    """Return the significant digits at which a number of this size shows two digits of `resolution`."""
    if not (0 < size < math.inf and 0 < resolution < math.inf):
        return fewest
    return min(_MOST_DIGITS, max(fewest, math.ceil(math.log10(size) - math.log10(resolution)) + 2))


def digits_for(values: Iterable[float], resolution: float) -> int:
    """Return the digits that show differences of `resolution` between values, however large their offset."""
    largest = max((abs(value) for value in values if math.isfinite(value)), default=0.0)
    return _digits(largest, resolution, _FEWEST_DIGITS)


def figure(value: Any, digits: int = _FEWEST_DIGITS) -> str:
    """Return a number to so many significant digits, but never round its whole part away."""
    if not isinstance(value, float):
        return str(value)
    if math.isnan(value):
        return "-"
    if 10 ** (digits - 1) <= abs(value) < 1e15:
        return f"{value:.0f}"
    return f"{value:#.{digits}g}" if value else "0"


def figures(value: Any, resolution: Any) -> str:
    """Return a number or an array for a sentence, where no column has to line up and four digits may do."""
    import numpy as np

    texts = [f"{x:.{_digits(abs(x), step, 4)}g}" for x, step in np.broadcast(value, resolution)]
    if np.ndim(value) == 0:
        return texts[0]
    return f"[{', '.join(texts if len(texts) <= 6 else [*texts[:5], '...'])}]"


def summary(lines: Iterable[str], notes: Iterable[str]) -> str:
    """Join a heading, its indented lines and the notes."""
    heading, *rest = lines
    wrapped = (
        textwrap.fill(f"Note: {note}", 100, initial_indent="  ", subsequent_indent="  ") for note in notes
    )
    return "\n".join([heading, *(f"  {line}" for line in rest), *wrapped])


def freeze(result: Any) -> None:
    """Make a frozen dataclass's arrays read-only. Call it from `__post_init__`."""
    import numpy as np

    from infogeo.arguments.scalars import read_only

    vars(result).update({name: read_only(v) for name, v in vars(result).items() if isinstance(v, np.ndarray)})


def by_fields(result: Any) -> tuple[Any, ...]:
    """Pickle a dataclass as a call of its class, so that a copy is frozen too. It serves as `__reduce__`."""
    fields = {field.name: getattr(result, field.name) for field in dataclasses.fields(result)}
    return partial(result.__class__, **fields), ()


@cache
def _bar() -> Any:
    """Return tqdm's bar, without the thread that it would leave running."""
    from tqdm import tqdm

    return type("Bar", (tqdm,), {"monitor_interval": 0})


def progress(total: int | None, unit: str, steps: Iterable[Any] | None = None) -> Any:
    """Return a bar for a terminal, which shows only once the work has taken a while."""
    return _bar()(steps, total=total or math.inf, unit=f" {unit}", leave=False, disable=None, delay=2)
