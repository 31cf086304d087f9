"""Models kept as TOML: the user's own files, and the catalogue."""

import os
import re
import tomllib
from functools import cache
from pathlib import Path

from infogeo.arguments.scalars import suggestion
from infogeo.errors import ArgumentError, InfogeoError, LimitError, ModelError
from infogeo.model.declaration import ROLES, Model
from infogeo.model.forms.table import FORMS

MAX_FILE_BYTES = 1_000_000
_CATALOGUE = Path(__file__).parents[1] / "catalogue"
_TEXTS = (*FORMS, "support", "name", "description")


def catalogue_names() -> list[str]:
    """Return the names that `load` knows."""
    return sorted(path.stem for path in _CATALOGUE.glob("*.toml"))


def load(source: str | os.PathLike[str]) -> Model:
    """Return a catalogue model by its name or initials, or the model in a TOML file."""
    if not isinstance(source, str | os.PathLike):
        raise ArgumentError(
            f"expected a catalogue name or the path of a file, but got {type(source).__name__}."
        )
    names = catalogue_names()
    key = re.sub(r"[- ]", "_", source.lower()).replace("ised", "ized") if isinstance(source, str) else ""
    if key in names:
        return _catalogued(key)
    if os.path.isfile(source):
        return _read(Path(source))
    initials = [
        name for name in names if len(key) > 1 and key == "".join(word[0] for word in name.split("_"))
    ]
    if len(initials) == 1:
        return _catalogued(initials[0])
    raise ModelError(
        f"{os.fspath(source)!r} is neither a file nor a name in the catalogue.{suggestion(key, names)} "
        "`infogeo models` lists the names."
    )


@cache
def _catalogued(name: str) -> Model:
    return _read(_CATALOGUE / f"{name}.toml")


def _read(path: Path) -> Model:
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise LimitError(f"{path} is too large for a model file; the limit is {MAX_FILE_BYTES:,} bytes.")
        text = path.read_text(encoding="utf-8-sig")
        table = tomllib.loads(text)
    except UnicodeDecodeError:
        raise ModelError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise ModelError(
            f'{path} is not valid TOML: {error}. Write each value in "straight quotes".'
        ) from None
    except OSError as error:
        raise ModelError(f"{path} cannot be read: {error.strerror}.") from None

    def place(key: str) -> str:
        found = re.search(rf"^[ \t\[\"']*{re.escape(key)}[\"' \t]*[=\]]", text, re.MULTILINE)
        return f"{path}, line {text.count(chr(10), 0, found.start()) + 1}" if found else str(path)

    keys = (*_TEXTS, *ROLES, "atoms")
    for key, value in table.items():
        if key not in keys:
            hint = suggestion(key, keys)
            raise ModelError(f"{place(key)}: unknown key {key!r}.{hint} The keys are: {', '.join(keys)}.")
        misplaced = {"support", *(() if table.keys() & FORMS.keys() else FORMS)}
        if isinstance(value, dict) and (late := [name for name in value if name in misplaced]):
            raise ModelError(
                f"{place(late[0])}: {late[0]} has fallen under [{key}]. Move it to the top of the file."
            )
    if not table.keys() & FORMS.keys():
        raise ModelError(
            f"{path} has no density, cdf, survival, hazard or kernel. "
            'Start it with a line such as density = "rate*exp(-rate*x)".'
        )
    if isinstance(atoms := table.get("atoms"), dict):  # TOML reads the key 0.5 as the key 5 of a table 0
        table["atoms"] = {
            f"{whole}{decimals and '.'}{decimals}": mass
            for whole, value in atoms.items()
            for decimals, mass in (value if isinstance(value, dict) else {"": value}).items()
        }
    try:
        return Model(**{"name": path.stem, **table})
    except InfogeoError as error:
        about = re.search(rf"the domain of (\w+)|the ({'|'.join(FORMS)}|support)|(atom)", str(error))
        where = place(about[1] or about[2] or "atoms") if about else path
        raise type(error)(f"{where}: {error}") from None
