"""CSV files as spreadsheets save them."""

import csv
import io
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from acem_core.api import AcemError, listed

_SEPARATORS = ",;\t|"
_HEADER_WITHIN = 50
_OPEN_QUOTE = 'a double quote (") is not closed, and hides the rows after it. Close or remove it.'
_TRUTH = {"1": 1.0, "true": 1.0, "yes": 1.0, "y": 1.0, "0": 0.0, "false": 0.0, "no": 0.0, "n": 0.0}


def column_key(name: str) -> str:
    """Column names match whatever their case, spaces, hyphens and underscores."""
    return re.sub(r"[\s_-]+", "", name).casefold()


@dataclass(frozen=True)
class Sheet:
    path: Path
    header: list[str]
    lines: list[int]
    rows: list[list[str]]
    """Every cell is text, so that `007` and `NA` stay what they are."""
    inner: list[tuple[int, list[str]]]
    """The further lines of cells that have several, read as rows, with their own row's line."""

    def find(self, *names: str) -> int | None:
        """The column with the first of these names that the header has."""
        keys = [column_key(cell) for cell in self.header]
        for name in names:
            if keys.count(column_key(name)) > 1:
                raise AcemError(
                    f"{self.path} has more than one column '{name}'. Rename the others."
                )
            if column_key(name) in keys:
                return keys.index(column_key(name))
        return None

    def cells(self, column: int) -> list[str]:
        return [row[column] for row in self.rows]

    def flags(self, column: int) -> list[float]:
        values = [_TRUTH.get(re.sub(r"[.,]0+$", "", c.casefold())) for c in self.cells(column)]
        self.require(column, [value is not None for value in values], "is not 0, 1, yes or no")
        return [value or 0.0 for value in values]

    def refuse_swallowed_rows(self, column: int, is_row: Callable[[str], bool]) -> None:
        """A stray quote makes one cell of the rows after it. A cell may also have several lines on
        purpose, so `is_row` judges what each such line has in this column."""
        for line, cells in self.inner:
            if len(cells) > column and is_row(cells[column].strip(' "')):
                raise AcemError(f"{self.path}, line {line}: {_OPEN_QUOTE}")

    def require(self, column: int, good: list[bool], complaint: str) -> None:
        """Raise one error for all the rows that are not good."""
        bad = [
            f"line {line}: {self.header[column]} '{row[column]}' {complaint}"
            for line, row, fine in zip(self.lines, self.rows, good, strict=True)
            if not fine
        ]
        if bad:
            raise AcemError(f"{self.path}:\n  " + listed(bad, "\n  "))


def read_sheet(
    path: Path, is_header: Callable[[set[str]], bool], expected: str, encoding: str = "utf-8-sig"
) -> Sheet:
    """The separator is the one that reveals the header. Titles and empty rows are skipped."""
    try:
        text = path.read_text(encoding=encoding)
    except (UnicodeError, LookupError, OSError) as error:
        raise AcemError(
            f"Cannot read {path} as {encoding.removesuffix('-sig')} text: {error}. "
            "Save it as 'CSV UTF-8', or name its encoding in dataset.encoding."
        ) from None
    for separator in _SEPARATORS:
        rows = _rows(path, text, separator)
        for first in islice(rows, _HEADER_WITHIN):
            if is_header({column_key(cell) for cell in first.cells}):
                return _sheet(path, first.cells, [row for row in rows if row.cells != first.cells])
    raise AcemError(f"{path} has no header row with {expected}.")


class _Row(NamedTuple):
    line: int
    cells: list[str]
    inner: list[list[str]]


def _rows(path: Path, text: str, separator: str) -> Iterator[_Row]:
    """Those that are not empty."""
    reader, line = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True), 1
    try:
        for raw in reader:
            if any(cells := [cell.strip() for cell in raw]):
                further = separator.join(raw).split("\n")[1:]
                yield _Row(line, cells, [each.split(separator) for each in further])
            line = reader.line_num + 1
    except csv.Error as error:
        cause = _OPEN_QUOTE if reader.line_num > line else f"{error}."
        raise AcemError(f"{path}, line {line}: {cause}") from None


def _sheet(path: Path, header: list[str], body: list[_Row]) -> Sheet:
    if not body:
        raise AcemError(f"{path} has a header but no rows.")
    for row in body:
        if any(row.cells[len(header) :]):
            raise AcemError(
                f"{path}, line {row.line}: more cells than the header has. "
                "Put a value that holds the separator in double quotes."
            )
    padded = [row.cells + [""] * (len(header) - len(row.cells)) for row in body]
    inner = [(row.line, cells) for row in body for cells in row.inner]
    return Sheet(path, header, [row.line for row in body], padded, inner)
