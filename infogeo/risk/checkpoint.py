"""A study's finished work, as one JSON file that is replaced whole or not at all."""

import json
import os
import uuid
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from infogeo.errors import ArgumentError, DataError
from infogeo.risk.tally import Tally

FORMAT = 2
FILE = "study.json"
_COUNTS = ("count", "no_maximum", "not_bagged")
_ARRAYS = {"mean": 1, "scatter": 2, "low": 1, "high": 1}  # and their numbers of axes


@dataclass(frozen=True)
class Progress:
    """Which study this is, its seed, and the tally so far at each size."""

    study: Mapping[str, Any]
    seed: int
    tallies: Mapping[int, Tally]


def resume(folder: Path, fresh: Progress, any_seed: bool) -> Progress:
    """Return the work kept in the folder, or start to keep `fresh` there. Another study's work is refused."""
    path = folder / FILE
    if not os.path.lexists(path):
        save(folder, fresh)
        return fresh
    kept = _read(path)
    differences = [key for key in kept.study if kept.study[key] != fresh.study.get(key)]
    if kept.seed != fresh.seed and not any_seed:
        differences.append("seed")
    if differences:
        raise ArgumentError(
            f"the checkpoint in {folder} belongs to another study, which differs in its "
            f"{', '.join(differences)}. Repeat that study's arguments, or choose another folder."
        )
    return kept


def save(folder: Path, progress: Progress) -> None:
    content = {
        "format": FORMAT,
        "study": progress.study,
        "seed": str(progress.seed),  # too long for the numbers of many JSON readers
        "tallies": {size: vars(tally) for size, tally in progress.tallies.items()},
    }
    draft = folder / f".{FILE}.{uuid.uuid4().hex}"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        try:
            with draft.open("w", encoding="utf-8") as file:
                file.write(json.dumps(content, default=np.ndarray.tolist))
                file.flush()
                os.fsync(file.fileno())
            draft.replace(folder / FILE)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise ArgumentError(
            f"the checkpoint cannot be written in {folder}: {error.strerror}. Choose another folder."
        ) from None


def _read(path: Path) -> Progress:
    try:
        content = json.loads(path.read_text(encoding="utf-8"))
        if (version := content["format"]) <= FORMAT:
            study = content["study"]
            for fields in content["tallies"].values() if version == 1 else ():
                fields["histograms"] = [{}] * len(study["methods"])  # which format 1 did not keep
            tallies = {size: _tally(content["tallies"][str(size)], study) for size in study["sizes"]}
            return Progress(study, int(content["seed"]), tallies)
    except (OSError, ValueError, KeyError, TypeError, AttributeError):
        raise DataError(
            f"{path} is damaged, or is not a checkpoint of a risk study. Choose another folder."
        ) from None
    raise DataError(f"{path} has format {version}, from a later release of infogeo. Upgrade to resume it.")


def _tally(fields: Mapping[str, Any], study: Mapping[str, Any]) -> Tally:
    width = len(study["methods"])
    counts = [int(fields[name]) for name in _COUNTS]
    arrays = [np.array(fields[name], dtype=float).reshape((width,) * axes) for name, axes in _ARRAYS.items()]
    if min(counts) < 0 or sum(counts) > study["repetitions"] or not all(np.isfinite(a).all() for a in arrays):
        raise ValueError
    histograms = tuple({int(place): int(n) for place, n in each.items()} for each in fields["histograms"])
    if len(histograms) != width or any(
        min(each.values(), default=1) < 1 or sum(each.values()) > counts[0] for each in histograms
    ):
        raise ValueError
    values: list[Any] = [*counts, *arrays, histograms]
    return Tally(*values)
