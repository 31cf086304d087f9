"""What holds for every public call: how counts, levels, switches, choices and `rng` are read."""

import difflib
from collections.abc import Iterable
from numbers import Real
from typing import Any

import numpy as np

from infogeo.errors import ArgumentError, LimitError


def whole_number(value: Any, name: str, least: int, most: float = np.inf) -> int:
    """Return a count, which may be written 1e5."""
    number: Any = value
    if isinstance(value, bool) or not isinstance(value, Real) or not least <= number < np.inf or number % 1:
        raise ArgumentError(f"{name} must be a whole number of at least {least}, not {value!r}.")
    if number > most:
        raise LimitError(f"{name} may be at most {most:,}; {int(number):,} is past that limit.")
    return int(number)


def confidence_level(value: Any) -> float:
    if not isinstance(value, Real) or not 0 < float(value) < 1:
        raise ArgumentError(f"level must be a number between 0 and 1, such as 0.95, not {value!r}.")
    return float(value)


def flag(value: Any, name: str) -> bool:
    """Return a switch, refusing values such as "no" that Python takes for true."""
    if not isinstance(value, bool | np.bool_):
        raise ArgumentError(f"{name} must be True or False, not {value!r}.")
    return bool(value)


def suggestion(word: str, known: Iterable[str]) -> str:
    """Return " Did you mean …?" for the known word nearest to this one, if any is near."""
    lowered = {name.lower(): name for name in known}
    near = difflib.get_close_matches(word.lower()[:100], lowered, n=1)
    return f" Did you mean {lowered[near[0]]!r}?" if near else ""


def one_of(value: Any, name: str, choices: tuple[str, ...]) -> str:
    if not isinstance(value, str) or value not in choices:
        hint = suggestion(str(value), choices)
        raise ArgumentError(f"{name} cannot be {value!r}.{hint} Choose from: {', '.join(choices)}.")
    return str(value)


def generator(rng: Any) -> np.random.Generator:
    try:
        return np.random.default_rng(rng)
    except (TypeError, ValueError):
        raise ArgumentError(f"rng must be a seed of at least 0, a Generator or None, not {rng!r}.") from None


def read_only(array: Any) -> np.ndarray:
    view = np.asarray(array).view()
    view.flags.writeable = False
    return view
