"""Tables of numbers in text, as spreadsheets and scripts save them."""

import csv
import re
from pathlib import Path
from typing import NamedTuple

import numpy as np

from remblai._core.errors import InputError
from remblai.io.contents import Contents, Source

WRITES = (".csv", ".tsv", ".txt")
READS = (*WRITES, ".dat")

_MOST_BYTES = 2**28
_NUMBER = re.compile(r"[-+]?((\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?|nan|inf(inity)?)", re.IGNORECASE)
_COMMENT = re.compile(r"\s*#(?!N/A|[A-Z/0]+[!?])")  # Not a spreadsheet's #N/A or #DIV/0!.
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")


class _Row(NamedTuple):
    line: int
    cells: list[str]


def read(source: Source) -> Contents:
    """Read a table's numbers, without its titles, header and row labels.

    A single row or column gives one axis.
    """
    if source.path.stat().st_size > _MOST_BYTES:
        raise InputError(f"{source} is over {_MOST_BYTES:,} bytes of text; save it as .npy")
    text = source.path.read_text(encoding="utf-8-sig", errors="replace")
    if "\0" in text:
        raise InputError(f"{source} is not UTF-8 text; save it as CSV in UTF-8")
    lines = {
        number: line
        for number, line in enumerate(text.splitlines(), start=1)
        if re.search(r"[^\s,;|\"]", line) and not _COMMENT.match(line)
    }
    separator = _separator(next(reversed(lines.values()), ""))
    rows = [_Row(number, _split(line, separator)) for number, line in lines.items()]
    body = _body(_without_labels(rows), source)
    _refuse_ambiguity(body, separator, source)
    numbers = np.array([[float(cell.replace(",", ".")) for cell in row.cells] for row in body])
    return Contents(np.atleast_1d(numbers.squeeze()))


def _separator(line: str) -> str:
    """Pick the separator from a line of data. A comma comes last, as it may be a decimal mark."""
    for separator in ";\t|":
        if separator in line:
            return separator
    return "," if "," in line and not re.search(r"\d +[-+]?\d", line) else " "


def _split(line: str, separator: str) -> list[str]:
    line = " ".join(line.split()) if separator == " " else line
    cells = [cell.strip() for cell in next(csv.reader([line], delimiter=separator))]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None


def _without_labels(rows: list[_Row]) -> list[_Row]:
    """Drop a first column of names, or one that counts the rows under an empty header cell."""
    rows = [row for row in rows if row.cells]
    firsts = [row.cells[0] for row in rows]
    if "" in firsts:
        header = firsts.index("")
        counts = [str(count) for count in range(len(rows) - header)]
        below = firsts[header + 1 :]
        if below in (counts[:-1], counts[1:]) or (all(below) and not any(map(_is_number, below))):
            return [_Row(row.line, row.cells[1:]) for row in rows[header + 1 :]]
    if any(map(_is_number, firsts)):
        return rows
    return [_Row(row.line, row.cells[1:]) for row in rows]


def _body(rows: list[_Row], source: Source) -> list[_Row]:
    """Return the rows below the titles and header, checked to be a rectangle of numbers."""
    width = len(rows[-1].cells) if rows else 0

    def is_data(cells: list[str]) -> bool:
        # A first row with a typing slip must be reported, not skipped as a header.
        n_numbers = sum(map(_is_number, cells))
        return n_numbers > 0 and (
            n_numbers == len(cells) or n_numbers >= max(width, len(cells)) / 2
        )

    start = next((index for index, row in enumerate(rows) if is_data(row.cells)), None)
    if start is None:
        raise InputError(f"{source} holds no rows of numbers")
    first = rows[start]
    for line, cells in rows[start:]:
        for column, cell in enumerate(cells, start=1):
            if not _is_number(cell):
                raise InputError(
                    f"{source}, line {line}: value {column} is {cell[:40]!r}, not a plain number; "
                    "correct it, or start the line with # to skip it"
                )
        if len(cells) != len(first.cells):
            raise InputError(
                f"{source}: line {line} has {len(cells)} values but line {first.line} has "
                f"{len(first.cells)}; give every row the same length"
            )
    return rows[start:]


def _refuse_ambiguity(body: list[_Row], separator: str, source: Source) -> None:
    cells = [(row.line, cell) for row in body for cell in row.cells]
    commas = [(line, cell) for line, cell in cells if "," in cell]
    points = [(line, cell) for line, cell in cells if "." in cell]
    # Semicolons come from regions where a point groups thousands.
    for marked in (commas, points if commas or separator == ";" else []):
        if marked and all(_THOUSANDS.fullmatch(cell) for _, cell in marked):
            line, cell = marked[0]
            raise InputError(
                f"{source}, line {line}: {cell!r} may hold decimals or thousands; "
                "save it with commas between values, decimal points and no thousands separator"
            )
    first = body[0]
    if separator == "," and len(first.cells) == 2 and not points and not commas:
        for line, (whole, rest) in body:
            if re.fullmatch(r"0\d+", rest):
                raise InputError(
                    f"{source}, line {line}: '{whole},{rest}' may be one number or two; "
                    "save it with decimal points"
                )
    counts_columns = first.cells == [str(column) for column in range(len(first.cells))]
    if counts_columns and len(first.cells) > 2 and (points or commas):
        raise InputError(
            f"{source}, line {first.line}: 0, 1, 2... may be a header or data; "
            "remove the line if it is a header, or else write 0.0, 1.0, 2.0..."
        )


def write(path: Path, contents: Contents) -> None:
    """Write the values alone, with every digit."""
    separator = "," if path.suffix.lower() == ".csv" else "\t"
    np.savetxt(path, contents.values, fmt="%s", delimiter=separator)
