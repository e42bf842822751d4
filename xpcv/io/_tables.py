"""Tables of text, as cells. Points and boxes are both read through this."""

import codecs
import csv
import io
import re
from pathlib import Path
from typing import NamedTuple

from xpcv._typing import PathLike

# A spreadsheet's errors, such as #DIV/0! and #N/A, are cells and not comments.
_COMMENT = re.compile(r"\s*(sep=|#(?!(N/A|NV|[A-Z/0]+[!?]|#{2,})[,;\t]))")
# What shows each delimiter in a line, in the order of trust. Commas may also be decimal marks between spaces.
_SIGNS = {
    "\t": r"[^,;]\t",
    ";": ";",
    ",": r"^(?!\s*(-?\d+(,\d+)?(e[-+]?\d+)?\s+)+-?\d+(,\d+)?(e[-+]?\d+)?\s*$).*,",
}
_SUMMARY = re.compile(r"(grand )?(total|sum|mean|average)s?:?", re.IGNORECASE)


class Row(NamedTuple):
    """The `cells` of a `line`, counted from 1, without the empty ones at its end."""

    line: int
    cells: list[str]


def parse_rows(lines: list[tuple[int, str]], delimiter: str) -> list[Row]:
    texts = (" ".join(text.split()) if delimiter == " " else text for _, text in lines)
    reader, rows = csv.reader(texts, delimiter=delimiter, skipinitialspace=True, strict=True), []
    try:
        for cells in reader:
            while cells and not cells[-1].strip():
                cells.pop()
            rows.append(Row(lines[reader.line_num - 1][0], [cell.strip() for cell in cells]))
    except csv.Error as error:
        raise ValueError(
            f"line {lines[reader.line_num - 1][0]} cannot be parted into cells: {error}"
        ) from error
    return [row for row in rows if row.cells]


def read_table(path: PathLike, *, heading: str | None = None) -> tuple[list[Row], str]:
    """The rows that hold anything, and the delimiter: that of the header, or else of most lines.

    With `heading`, an expression, the table has a header, and any title above a line that matches is dropped.
    Bytes that are not UTF-8 or UTF-16 become U+FFFD, since units and notes do not matter to numbers.
    """
    content = Path(path).read_bytes()
    wide = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    text = io.StringIO(content.decode("utf-16" if wide else "utf-8-sig", errors="replace"), newline=None)
    lines = [(number, line.rstrip("\n")) for number, line in enumerate(text, 1) if line.strip(" \t\n,;")]
    # Below a header, a line that starts with # may be a file's name.
    first = next((i for i, (_, line) in enumerate(lines) if not _COMMENT.match(line)), len(lines))
    has_header = heading is not None
    if heading is not None:
        first = next((i for i in range(first, len(lines))[:50] if re.search(heading, lines[i][1])), first)
    lines = lines[first:] if has_header else [each for each in lines if not _COMMENT.match(each[1])]
    sample = [line for _, line in (lines[:1] if has_header else lines[-100:])]
    shown = (
        mark
        for mark, sign in _SIGNS.items()
        if 2 * sum(bool(re.search(sign, x)) for x in sample) > len(sample)
    )
    delimiter = next(shown, "," if has_header else " ")
    return parse_rows(lines, delimiter), delimiter


def without_totals(rows: list[Row]) -> list[Row]:
    end = len(rows)
    while end and _SUMMARY.fullmatch(next(filter(None, rows[end - 1].cells))):
        end -= 1
    return rows[:end]


def as_number(cell: str, delimiter: str) -> float | None:
    """Where commas do not part the cells, they are decimal marks."""
    try:
        return float(cell if delimiter == "," else cell.replace(",", "."))
    except ValueError:
        return None


def as_text(cell: str) -> str:
    """A cell that no spreadsheet will run as a formula."""
    return f"'{cell}" if cell.startswith(("=", "+", "-", "@")) else cell
