"""Text tables. chardet finds the encoding and polars splits the rows."""

import csv
import io
import re
from itertools import islice

import numpy as np
import polars as pl

from infogeo.cli.tables import Reading
from infogeo.cli.tables.cells import HEAD
from infogeo.cli.tables.dialect import aligning_gap, find_separator, quoted_cell
from infogeo.cli.tables.sheet import Sheet
from infogeo.errors import DataError

_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")
_HEAD_SIZE = 2**20  # characters from which the separator is found
_PLAIN_QUOTE = "\ufdd0"  # a noncharacter, in place of a quotation mark that quotes nothing
_ROW_NAMES = re.compile(r'".*\n"[^:\n]*[\d"]\n|  .*\n[01] ')  # as R writes a table, or R or pandas prints one


def text_sheet(content: bytes, reading: Reading) -> Sheet:
    import chardet

    encoding = reading.encoding or chardet.detect(content, include_encodings=_ENCODINGS)["encoding"]
    if encoding is None:
        raise DataError("this is no text, workbook or parquet file. If it is text, add --encoding")
    try:
        text = io.TextIOWrapper(io.BytesIO(content), encoding, errors="replace").read().lstrip("\ufeff")
    except UnicodeError as error:
        raise DataError(f"this is not {encoding} text ({error})") from None
    head = enumerate(text[:_HEAD_SIZE].split("\n", HEAD)[:HEAD][: reading.last_row], 1)
    lines = [line for row, line in head if row not in reading.skip_rows]
    separator = reading.separator or find_separator(lines, reading.decimal)
    try:
        return _split(text, separator, aligning_gap(lines, separator))
    except (csv.Error, pl.exceptions.PolarsError) as error:
        raise DataError(f"it cannot be split at {separator!r}: see --separator ({str(error)[:60]})") from None


def _split(text: str, separator: str, gap: str | None) -> Sheet:
    row_names = separator in " \t" and _ROW_NAMES.match(text)
    mark = "\t" if gap else separator if separator.isascii() else "\x1f"
    if gap:
        text = (
            pl.Series(text.split("\n")).str.strip_chars(" ").str.replace_all(gap, "\t").str.join("\n").item()
        )
    elif mark == " " and ("  " in text or _holds(text, r'(?m)^[ #]| $|\t|""$')):
        text = _singly_spaced(text)
    else:
        text = text.replace(separator, mark)
    quoted = '"' in text and (text[0] == '"' or any(f'{start}"' in text for start in (mark, "\n", " ")))
    content = (text := _strict_quotes(text, mark) if quoted else text).encode()
    rows = csv.reader(map(bytes.decode, io.BytesIO(content)), delimiter=mark)
    lengths = dict(islice(((number, len(row)) for number, row in enumerate(rows, 1) if row), 2 * HEAD))
    if row_names and lengths.get(1, 0) + 1 == lengths.get(2):
        content, lengths[1] = mark.encode() + content, lengths[2]
    # One column more than any of these rows has shows a later row that is too long.
    content = f"{mark.join(map(str, range(max(lengths.values(), default=0) + 1)))}\n".encode() + content
    cells = pl.read_csv(
        content,
        separator=mark,
        quote_char='"' if quoted else None,
        infer_schema=False,
        truncate_ragged_lines=True,
    )
    if _PLAIN_QUOTE in text:
        cells = cells.select(pl.all().str.replace_all(_PLAIN_QUOTE, '"'))
    return Sheet(cells.fill_null(""), lengths, {}, separator)


def _singly_spaced(text: str) -> str:
    """Drop each space that follows another or begins a line, or that ends one."""
    codes = np.frombuffer(f"\n{text}\n".encode().replace(b"\t", b" "), np.uint8)
    kept = np.r_[True, (codes[1:] != ord(" ")) | (codes[:-1] > ord(" "))]
    text = codes[kept].tobytes().decode().replace(" \n", "\n")
    if "#" in text or '"' in text:  # an empty cell is not absent
        text = text.replace("\n# ", "\n#").replace(' ""\n', ' "\t"\n')
    return text[1:]


def _holds(text: str, pattern: str) -> bool:
    """Search a whole file, which polars does several times as fast as `re`."""
    return bool(pl.Series([text]).str.contains(pattern).item())


def _strict_quotes(text: str, mark: str) -> str:
    """Leave quotation marks only around whole cells, with no padding, since polars takes no others."""
    edge = re.escape(mark)
    cell = rf'("([^"\n]|"")*"|[^"\n{edge}]*)'
    if _holds(text, rf"^({cell}[\n{edge}])*{cell}$"):
        return text
    if mark != " " and (' "' in text or '" ' in text):
        text = re.sub(f'(?m)(^|{edge}) +(?=")|(?<=") +(?=$|{edge})', r"\1", text)
    # A match takes a run of quoted cells, or of other marks, for speed.
    runs = rf'((?:{quoted_cell(mark)}[^"]*){{1,999}})|"(?:[^"]*"(?<![{edge}\n]")){{0,999}}'
    return re.sub(runs, lambda run: run[1] or run[0].replace('"', _PLAIN_QUOTE), text)
