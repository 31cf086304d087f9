"""Tables as people save them. What is not understood stops the command, with the option that settles it.

`text` and `workbooks` give a file's cells as a `Sheet`, `layout` finds the headings, `roles` chooses columns,
`numbers` reads them and `summaries` looks for totals. `table` runs these stages.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class Reading:
    """The user's word on how to read a table. None leaves a matter to the file."""

    separator: str | None = None
    decimal: str | None = None
    header: int | None = None
    last_row: int | None = None
    sheet: str | None = None
    encoding: str | None = None
    drop_missing: bool = False
    skip_rows: tuple[int, ...] = ()
    keep_totals: bool = False
