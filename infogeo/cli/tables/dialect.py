"""The separator of a text table. CleverCSV chooses it, among the marks that are no part of a value."""

import re

from infogeo.cli.tables.cells import VALUES, kind, rises_by
from infogeo.errors import DataError

_UNIT = re.compile(r" ([kcmµn][gmls]|lbs?|oz|ft|min|hours?|days?|\S*[%°/$€£]\S*)$")  # and surely no label


def quoted_cell(marks: str) -> str:
    """Return the pattern of a whole cell in quotes, which 12", "Old" Mill and a ditto mark are not."""
    ends = rf"{re.escape(marks)}\n"
    dittos = rf'(?=[{ends}])(?=[^"\n]*\n)[^"]*[{ends}]"'
    return rf'"(?<![^{ends}]")(?!{dittos})[^"]*(?:""[^"]*)*"(?![^{ends}])'


def aligning_gap(lines: list[str], separator: str) -> str | None:
    """Return the pattern of wide gaps, if these part the lines alike and single spaces or tabs do not."""
    gap, narrow = (r"[ \t]{2,}|\t", None) if separator == " " else (r"\t+", "\t")
    lines = [line.strip(" ") for line in lines if line.strip()]
    wide = [line for line in lines if re.search(gap, line)]
    shapes = {(len(re.findall(gap, line)), len(line.split(narrow))) for line in wide}
    aligned = len(dict(shapes)) == 1 < len(shapes) and set(lines[len(lines) // 2 :]) <= set(wide)
    return gap if separator in " \t" and aligned and not re.search(r"\d [-\d.,]+( |$)", lines[-1]) else None


def find_separator(lines: list[str], decimal: str | None) -> str:
    """Return CleverCSV's choice among the marks that set off a value, or that the heading shares."""
    unquoted = re.sub(quoted_cell(",;\t| "), "(text)", "\n".join(lines))
    lines = [re.sub(" +", " ", line).strip(" ") for line in unquoted.split("\n") if line.strip()]
    body = [line for line in lines if not line.startswith("# ")]
    data = body[len(body) // 2 :]  # below any titles
    above = (line for line in body[len(body) // 2 :: -1] if not _has_value(line, ",;\t| "))
    heading = next(above, ",;\t|")
    found = {mark: [line.replace("(text)", "0") for line in data if mark in line] for mark in ",;\t|"}
    shared = [mark for mark in found if mark in heading and 2 * len(found[mark]) > len(data)]
    marks = [mark for mark in found if mark in shared or any(_has_value(line, mark) for line in found[mark])]
    if "," in marks and _within_cells(",", lines, data, decimal):
        marks.remove(",")
    if not marks:  # a tab leaves a single column whole
        return "\t" if _within_cells(" ", lines, data, decimal) else " "
    if len(marks) == 1:
        return marks[0]
    from clevercsv import Detector

    dialect = Detector().detect("\n".join(line[:5000] for line in body[-50:]), delimiters=marks)
    if not (dialect and dialect.delimiter):
        raise DataError("the cells are not divided alike in each row: give their --separator")
    return dialect.delimiter


def _has_value(line: str, marks: str) -> bool:
    return any(kind(cell) in VALUES for cell in re.split(f"[{marks}]", line))


def _within_cells(mark: str, lines: list[str], data: list[str], decimal: str | None) -> bool:
    """Return whether a mark belongs to values such as 12,5 and 12 kg. If it may, the heading decides."""

    def whole(line: str) -> bool:
        cells = [cell for cell in re.split(r"[;\t|]", line) if mark in cell]
        words = (word for cell in cells for word in cell.split(" ") if "," in word)
        in_numbers = mark == "," and all(re.search(r"\d,\d", w) and kind(w) == "number" for w in words)
        return not cells or in_numbers or any(kind(cell) in VALUES for cell in cells)

    data = [line for line in data if mark in line or kind(line) in VALUES]
    if 2 * sum(map(whole, data)) < len(data):
        return False
    divided = [line for line in data if mark in line and whole(line)]
    if not divided or mark == decimal or all(re.search(r"[;\t|]", line) for line in divided):
        return True
    usual = kind(divided[0])
    # The heading is the last line of words above the first such value.
    cut = [mark in line and whole(line) for line in lines]
    first = next(row for row, line in enumerate(lines) if cut[row] and kind(line) == usual)
    worded = (row for row in range(first) if kind(lines[row]) in ("text", "spoilt") and not cut[row])
    heading = max((row for row in worded if mark in lines[row] or lines[row][0] != "#"), default=None)
    always = all(mark in line for line in lines[heading or 0 :] if kind(line) in VALUES)
    # Before the mark, 1, 2, 3, … would number the rows, whatever the heading says.
    starts = [line.partition(mark)[0] for line in lines[first:]]
    counted = usual == "number" and len(starts) > 4 and rises_by(starts) == {1}
    if heading is not None and mark not in re.sub(r" [(\[].*[)\]]$", "", lines[heading]):  # less its unit
        if not counted:
            return True
    elif mark == " " and (not always or usual in ("date", "clock") or any(map(_UNIT.search, divided))):
        return True
    elif always and (usual == "measure" if mark == " " else heading is not None):  # 12 F, or 12,5 under x,y
        return False
    if heading is not None or (always and usual != "date"):
        raise DataError(
            f"{divided[0]!r} may be one cell or several: add --separator '{mark}' to split it there, or "
            f"--separator {'tab' if usual in VALUES else 'space'} not to"
        )
    return True
