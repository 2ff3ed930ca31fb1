"""Tables of numbers in text, as spreadsheets and scripts save them."""

import csv
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from remblai._core.errors import InputError
from remblai.io.contents import Contents, Source

WRITES = (".csv", ".tsv", ".txt")
READS = (*WRITES, ".dat")

_MOST_BYTES = 2**28
_NUMBER = re.compile(r"[-+]?((\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?|nan|inf(inity)?)", re.IGNORECASE)
_COMMENT = re.compile(r"\s*(#(?!N/A|[A-Z/0]+[!?])|//|%)")  # Not a spreadsheet's #N/A or #DIV/0!.
_THOUSANDS = r"[-+]?[1-9]\d{0,2}[.,]\d{3}"
_LABEL_HEADING = re.compile(
    r"(\w+[ _])?(name|id|label)|index|file(name)?|image|sample|row|unnamed: 0", re.IGNORECASE
)


class Table(NamedTuple):
    """Rows of numbers, and their columns' names if a header gives them."""

    values: np.ndarray
    names: tuple[str, ...] = ()


class _Text(NamedTuple):
    """A file's lines with tabs between their cells, where each stands, and the comments."""

    rows: list[str]
    lines: list[int]
    comments: dict[int, str]
    separator: str

    def cells(self, index: int) -> list[str]:
        return [cell.strip() for cell in self.rows[index].split("\t")]


def read(source: Source) -> Contents:
    """Read a table's numbers. A single row or column gives one axis."""
    return Contents(np.atleast_1d(read_table(source).values.squeeze()))


def read_table(source: Source) -> Table:
    """Read a table's numbers and column names, without its titles and columns of labels."""
    text = _read_text(source)
    start = _first_data_row(text, source)
    header = _header(text, start)
    labels = _label_columns(text, start, header)
    values = _numbers(text, start, labels, source)
    _refuse_ambiguous_marks(text, start, source)
    names = tuple(name for column, name in enumerate(header) if column not in labels)
    if not names and _starts_with_numeric_header(text, start, values, source):
        return Table(values[1:])
    return Table(values, names)


def _read_text(source: Source) -> _Text:
    if source.path.stat().st_size > _MOST_BYTES:
        raise InputError(f"{source} is over {_MOST_BYTES:,} bytes of text; save it as .npy")
    text = source.path.read_text(encoding="utf-8-sig", errors="replace")
    if "\0" in text:
        raise InputError(f"{source} is not UTF-8 text; save it as CSV in UTF-8")
    filled, comments = {}, {}
    for number, line in enumerate(text.replace("\N{MINUS SIGN}", "-").split("\n"), start=1):
        if comment := _COMMENT.match(line):
            comments[number] = line[comment.end() :]
        elif line.strip(' \t\xa0,;|"\x1a'):
            filled[number] = line
    separator = _separator(next(reversed(filled.values()), ""))
    return _Text(
        [_tabbed(line, separator) for line in filled.values()], [*filled], comments, separator
    )


def _separator(line: str) -> str:
    """Pick the separator from a line of data. A comma comes last, as it may be a decimal mark."""
    line = re.sub(r'"[^"]*"', "_", line.strip(" "))
    if "\t" in line.strip() and not re.search(r"[,;]\t|\d +[-+]?\d", line):
        return "\t"
    for separator in ";|":
        if separator in line:
            return separator
    return "," if "," in line and not re.search(r"(^|\s)[-+\d.,]*\d\s+[-+]?\d", line) else " "


def _tabbed(line: str, separator: str) -> str:
    if separator != "\t":
        line = " ".join(line.split()) if separator == " " else line.replace("\t", " ")
    if '"' in line:
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
        return "\t".join(cells).rstrip()
    return line.replace(separator, "\t").rstrip()


def _is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell.strip()) is not None


def _first_data_row(text: _Text, source: Source) -> int:
    """Skip titles, headers and a count of the rows. A row with a typing slip is not skipped."""
    width = sum(map(_is_number, text.cells(-1))) if text.rows else 0
    for index in range(len(text.rows)):
        cells = text.cells(index)
        n_numbers = sum(map(_is_number, cells))
        is_count = width > 1 and cells == [str(len(text.rows) - index - 1)]
        is_heading = _LABEL_HEADING.fullmatch(cells[0]) or _is_index(text, index)
        is_title = (
            text.separator == " " and cells[0].isalpha() and len(cells) != len(text.cells(-1))
        )
        is_data = n_numbers == len(cells) or 2 * n_numbers >= max(width, 1)
        if (
            is_data
            and not (is_count or is_title)
            and not (is_heading and index + 1 < len(text.rows))
        ):
            return index
    raise InputError(f"{source} holds no rows of numbers")


def _is_index(text: _Text, header: int) -> bool:
    """Tell whether a row begins with an empty cell that heads names or row numbers."""
    if text.cells(header)[0]:
        return False
    below = [row.partition("\t")[0].strip() for row in text.rows[header + 1 :]]
    return _counts(below) or (all(below) and not any(map(_is_number, below)))


def _counts(cells: list[str]) -> bool:
    numbers = [str(number) for number in range(len(cells) + 1)]
    return cells in (numbers[:-1], numbers[1:])


def _header(text: _Text, start: int) -> list[str]:
    """Return the nearest row or comment above the data that has a cell for each column."""
    width = len(text.cells(start))
    above = {line: text.rows[index] for index, line in enumerate(text.lines[:start])}
    for line, comment in text.comments.items():
        if line < text.lines[start]:
            above[line] = _tabbed(
                comment, _separator(comment) if "," in comment else text.separator
            )
    headers = [[cell.strip() for cell in above[line].split("\t")] for line in sorted(above)]
    lacks_corner = start and len(text.cells(start - 1)) == width - 1 > 1  # As R writes it.
    if lacks_corner and _counts([row.partition("\t")[0] for row in text.rows[start:]]):
        headers.append(["", *text.cells(start - 1)])
    # A row of units may stand between the names and the data.
    named = [cells for cells in headers if len(cells) == width and cells[-1][:1] not in "[("]
    return named[-1] if named else []


def _label_columns(text: _Text, start: int, header: list[str]) -> set[int]:
    """Find the columns with no number in them, and a first one that the header calls labels."""
    labels = {0} if header and (not header[0] or _LABEL_HEADING.fullmatch(header[0])) else set()
    for column, cell in enumerate(text.cells(start)):
        if re.match(r"[^\W\d]", cell) or re.search(r"[^\W\d]{3}|\d[-/:]\d", cell):
            cells = {"".join(row.split("\t")[column : column + 1]) for row in text.rows[start:]}
            if not any(map(_is_number, cells)):
                labels.add(column)
    return labels


def _numbers(text: _Text, start: int, labels: set[int], source: Source) -> np.ndarray:
    rows = [row.replace(",", ".") for row in text.rows[start:]]
    skipped = dict.fromkeys(labels, len)
    try:
        table = np.loadtxt(rows, delimiter="\t", comments=None, converters=skipped, ndmin=2)
    except ValueError:
        _name_fault(text, start, labels, source)
        raise
    return np.delete(table, list(labels), axis=1)


def _name_fault(text: _Text, start: int, labels: set[int], source: Source) -> None:
    width = len(text.cells(start))
    for index, line in enumerate(text.lines[start:], start):
        for column, cell in enumerate(cells := text.cells(index)):
            if column not in labels and not _is_number(cell):
                raise InputError(
                    f"{source}, line {line}: value {column + 1} is {cell[:40]!r}, not a plain "
                    "number; correct it, or start the line with # to skip it"
                )
        if len(cells) != width:
            raise InputError(
                f"{source}: line {line} has {len(cells)} values but line {text.lines[start]} has "
                f"{width}; give every row the same length"
            )


def _refuse_ambiguous_marks(text: _Text, start: int, source: Source) -> None:
    body = "\n".join(text.rows[start:])

    def place(match: re.Match[str]) -> str:
        return f"{source}, line {text.lines[start + body.count(chr(10), 0, match.start())]}"

    # Semicolons come from regions where a point groups thousands.
    for mark in ",." if text.separator == ";" or "," in body else "":
        marked = re.finditer(rf"(?<!\S)[-+]?\d*[{mark}]\d\S*", body)
        first = next(marked, None)
        if first and all(re.fullmatch(_THOUSANDS, cell[0]) for cell in (first, *marked)):
            raise InputError(
                f"{place(first)}: {first[0]!r} may hold decimals or thousands; "
                "save it with commas between values, decimal points and no thousands separator"
            )
    unmarked = text.separator == "," and "." not in body and "," not in body
    if unmarked and (pair := re.search(r"^([-+]?\d+)\t(0\d+)$", body, re.MULTILINE)):
        raise InputError(
            f"{place(pair)}: '{pair[1]},{pair[2]}' may be one number or two; "
            "save it with decimal points"
        )


def _starts_with_numeric_header(
    text: _Text, start: int, values: np.ndarray, source: Source
) -> bool:
    """Tell whether the first row numbers the columns, and refuse one that may label them."""
    first, below = values[0], values[1:]
    if len(first) < 2 or not len(below) or not (np.diff(first) > 0).all() or (first % 1).any():
        return False
    if len(first) > 2 and (np.diff(below) > 0).all():
        return False  # Every row rises, so the first is nothing special.
    is_bare = not re.search(r"\d[.,]\d", text.rows[start])
    stands_out = is_bare and (below % 1).any(axis=1).all()
    is_even = np.ptp(np.diff(first)) == 0
    is_count = is_even and first[0] == 0 and first[1] == 1
    if is_count and len(first) > 4 and stands_out:
        return True
    is_beyond = len(below) > 1 and first[0] > 10 * np.abs(below).max()
    if (stands_out and (is_count or is_beyond)) or (is_even and len(first) > 4 and is_bare):
        raise InputError(
            f"{source}, line {text.lines[start]}: {first[0]:g}, {first[1]:g}... may be a header or "
            f"data; start the line with # if it is a header, or else write {first[0]:.1f}"
        )
    return False


def write(path: Path, contents: Contents) -> None:
    """Write the values alone."""
    write_table(path, contents.values.reshape(len(contents.values), -1))


def write_table(path: Path, values: np.ndarray, names: Sequence[str] = ()) -> None:
    """Write rows under their columns' names, with commas in a .csv and else tabs."""
    separator = "," if path.suffix.lower() == ".csv" else "\t"
    write_rows(path, values, separator, header=separator.join(names))


def write_rows(
    path: Path, values: np.ndarray, separator: str = " ", header: str = "", prefix: str = ""
) -> None:
    """Write rows of numbers with every digit."""
    row = prefix + separator.join(["%s"] * values.shape[1])
    np.savetxt(path, values, fmt=row, header=header, comments="")
