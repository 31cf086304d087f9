"""Tables for the tests of the reader, and the shortest way to read one."""

import io

import openpyxl

from infogeo.cli.tables import Reading
from infogeo.cli.tables.roles import assign
from infogeo.cli.tables.table import read_table

VALUES = [1234.5, -2.25, 0.125]


def read(content, column=None, **reading):
    content = content.encode() if isinstance(content, str) else content
    given = {} if column is None else {"x": column}
    return read_table(
        content, Reading(**reading), lambda columns: assign(["x"], given, columns), given.values()
    )


def values(content, column=None, **reading):
    return read(content, column, **reading).numbers("x").tolist()


def workbook(**sheets):
    book, content = openpyxl.Workbook(), io.BytesIO()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(content)
    return content.getvalue()
