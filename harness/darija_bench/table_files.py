"""Tables that users exchange with other programs: CSV, JSON Lines or Parquet, by the file's extension."""

import csv
import json
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, TextIO

from darija_data.errors import UserError
from darija_data.files import replacing

MAX_BYTES = 2_000_000_000
_SEPARATORS = ",;\t|"
_TITLE_LINES = 50
_LINE_BREAKS = {
    code: f"\\u{code:04x}" for code in (0x85, 0x2028, 0x2029)
}  # JSON allows them; `splitlines` splits there

Record = tuple[str, list[Any]]
"""Where a row is, such as `line 3`, and its value in each column that was asked for."""


def write_table(path: Path, columns: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    """Every value is written as a string, unchanged."""
    form = path.suffix.lower()
    if form not in (".csv", ".jsonl", ".parquet"):
        raise UserError(f"End the name of {path} with .csv, .jsonl or .parquet.")
    try:
        with replacing(path) as scratch:
            if form == ".parquet":
                import pyarrow as pa
                import pyarrow.parquet as pq

                pq.write_table(pa.table({name: [row[i] for row in rows] for i, name in enumerate(columns)}), scratch)
                return
            with scratch.open("w", encoding="utf-8", newline="") as file:
                if form == ".csv":
                    csv.writer(file, quoting=csv.QUOTE_ALL).writerows([columns, *rows])
                    return
                for row in rows:
                    line = json.dumps(dict(zip(columns, row, strict=True)), ensure_ascii=False)
                    file.write(line.translate(_LINE_BREAKS) + "\n")
    except OSError as error:
        raise UserError(f"Cannot write {path} ({error.strerror or error}). Choose another place.") from error


def read_table(path: Path, columns: Sequence[str]) -> Iterator[Record]:
    """The rows that are not blank. Columns may come in any order and letter case, among others."""
    form = path.suffix.lower()
    if form in (".xlsx", ".xls", ".ods"):
        raise UserError(f"{path} is a spreadsheet. Save it as CSV UTF-8.")
    try:
        if path.stat().st_size > MAX_BYTES:
            raise UserError(f"{path} is over {MAX_BYTES // 10**9} GB. Keep only the columns {', '.join(columns)}.")
        if form == ".parquet":
            yield from _parquet(path, columns)
            return
        with path.open(encoding="utf-8-sig", newline="") as file:
            yield from (_json_lines if form in (".jsonl", ".ndjson", ".json") else _separated)(file, path, columns)
    except OSError as error:
        raise UserError(f"{path} cannot be read: {error.strerror or error}.") from error
    except UnicodeDecodeError as error:
        raise UserError(f"{path} is not UTF-8 text. Save it with the encoding UTF-8.") from error


def _separated(file: TextIO, path: Path, columns: Sequence[str]) -> Iterator[Record]:
    csv.field_size_limit(MAX_BYTES)
    start, separator, header = _header(file, path, columns)
    places = _places(header, columns, f"{path}, line {start}")
    reader = csv.reader(file, delimiter=separator, skipinitialspace=True)
    line = start + 1
    for row in reader:
        if any(cell.strip() for cell in row) and row != header:
            if any(cell.strip() for cell in row[len(header) :]):
                raise UserError(
                    f"{path}, line {line} has more cells than the header. Quote cells that hold {separator!r}."
                )
            yield f"line {line}", [row[place] if place < len(row) else "" for place in places]
        line = start + reader.line_num + 1


def _header(file: TextIO, path: Path, columns: Sequence[str]) -> tuple[int, str, list[str]]:
    """Read up to the first line that names every column. Failing that, give the line that names the most."""
    best: tuple[int, str, list[str]] = (1, ",", [])
    most = -1
    for number, line in enumerate(islice(file, _TITLE_LINES), 1):
        for separator in _SEPARATORS:
            cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
            if (found := len(set(columns) & set(map(_plain, cells)))) > most:
                best, most = (number, separator, cells), found
        if most == len(columns):
            break
    if most < 0:
        raise UserError(f"{path} is empty. It needs the columns {', '.join(columns)}.")
    return best


def _json_lines(file: TextIO, path: Path, columns: Sequence[str]) -> Iterator[Record]:
    for number, line in enumerate(file, 1):
        if not line.strip():
            continue
        try:
            row = json.loads(line)
        except (ValueError, RecursionError):
            row = None
        if not isinstance(row, dict):
            raise UserError(f"{path}, line {number} is not a JSON object. Write one object a line (JSON Lines).")
        values = list(row.values())
        yield f"line {number}", [values[place] for place in _places(row, columns, f"{path}, line {number}")]


def _parquet(path: Path, columns: Sequence[str]) -> Iterator[Record]:
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        file = pq.ParquetFile(path)
        names = [file.schema_arrow.names[place] for place in _places(file.schema_arrow.names, columns, str(path))]
        rows = (row for batch in file.iter_batches(columns=names) for row in batch.to_pylist())
        for number, row in enumerate(rows, 1):
            yield f"row {number}", [row[name] for name in names]
    except pa.ArrowException as error:
        raise UserError(f"{path} is not a Parquet file that can be read: {error}") from error


def _places(header: Iterable[str], columns: Sequence[str], where: str) -> list[int]:
    names = list(map(_plain, header))
    for column in columns:
        if (count := names.count(column)) != 1:
            raise UserError(
                f"{where} has {count or 'no'} columns named '{column}'; it has {str(names)[:200]}. "
                f"Name the columns {', '.join(columns)}, once each."
            )
    return [names.index(column) for column in columns]


def _plain(name: str) -> str:
    return name.strip().lower()
