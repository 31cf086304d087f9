"""A file's cells, before any is given a meaning."""

from collections.abc import Mapping
from datetime import datetime
from typing import NamedTuple

import polars as pl


class Sheet(NamedTuple):
    """Every row of a file, filled up with empty cells, and what the file itself says about them."""

    cells: pl.DataFrame
    lengths: Mapping[int, int]  # how many cells a text has in each of its first rows, by the row's number
    typed: Mapping[int, list[int]]  # by column, the rows that store a number, which has no decimal mark
    separator: str | None = None
    header: int | None = None
    origin: datetime | None = datetime(1899, 12, 30)  # of serial dates, given Excel's 29 February 1900
