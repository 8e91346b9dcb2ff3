"""CSV and TSV, as spreadsheets and databases really write them."""

import csv
import io
import re
from collections import deque
from collections.abc import Callable, Iterator
from itertools import islice

import msgspec
import pyarrow as pa

from lgfr.data.columns import unique_names
from lgfr.data.formats import files
from lgfr.data.formats.files import BLOCK_BYTES, MAX_ROW_BYTES, Block, InputFile

_DELIMITERS = ",;\t|"
_MOST_TITLE_LINES = 30
_QUOTED = re.compile(r'"(?:[^"]|"")*+"')

Record = tuple[list[str] | None, str]  # the fields, if the text could be parsed, and the text


class Dialect(msgspec.Struct, frozen=True):
    delimiter: str
    header: list[str]
    header_line: int
    quotes_everything: bool
    spaced: bool


def sniff(head: str, count_roles: Callable[[list[str]], int]) -> Dialect:
    """The header is the first line, and delimiter, that names the most columns of a review."""
    candidates = []
    for number, line in enumerate(islice(io.StringIO(head, newline=""), _MOST_TITLE_LINES)):
        for delimiter in _DELIMITERS:
            fields = next(
                csv.reader([line[:65536]], delimiter=delimiter, skipinitialspace=True), []
            )
            header = [name.strip() for name in fields]
            spaced = line.count(delimiter + " ") == len(header) - 1
            dialect = Dialect(delimiter, header, number, '"' in line, spaced)
            candidates.append(((count_roles(header), -number, len(header)), dialect))
    return max(candidates, key=lambda candidate: candidate[0])[1]


def blocks(file: InputFile, dialect: Dialect, names: list[str], whole: bool) -> Iterator[Block]:
    csv.field_size_limit(MAX_ROW_BYTES)
    positions = {name: dialect.header.index(name) for name in names}
    if whole:
        positions = {name: place for place, name in enumerate(unique_names(dialect.header))}
    with files.open_text(file) as stream:
        lines = _Lines(islice(files.bounded_lines(stream, file), dialect.header_line + 1, None))
        rows: list[list[str]] = []
        texts: list[str] = []
        unreadable: list[str] = []
        size = 0
        for fields, text in _records(lines, dialect):
            if fields is None:
                unreadable.append(text.rstrip("\r\n"))
            elif fields != dialect.header:  # joined files repeat it
                rows.append(fields)
                texts.append(text)
            size += len(text)
            if size > BLOCK_BYTES:
                yield _block(rows, texts, unreadable, positions)
                rows, texts, unreadable, size = [], [], [], 0
        yield _block(rows, texts, unreadable, positions)


class _Lines:
    """Lines that can be put back, so that one stray quote costs one row and not all it spans."""

    def __init__(self, lines: Iterator[str]) -> None:
        self._lines = lines
        self._put_back: deque[str] = deque()
        self.taken: list[str] = []

    def __iter__(self) -> _Lines:
        return self

    def __next__(self) -> str:
        line = self._put_back.popleft() if self._put_back else next(self._lines)
        self.taken.append(line)
        return line

    def keep_first(self) -> None:
        self._put_back.extendleft(reversed(self.taken[1:]))
        del self.taken[1:]


def _records(lines: _Lines, dialect: Dialect) -> Iterator[Record]:
    delimiter, width = dialect.delimiter, len(dialect.header)
    reader = csv.reader(lines, delimiter=delimiter, strict=True, skipinitialspace=dialect.spaced)
    while True:
        lines.taken.clear()
        try:
            fields = next(reader)
        except StopIteration:
            return
        except csv.Error:
            fields = None
        if fields is not None and not any(map(str.strip, fields)):
            continue
        fields = _fit(fields, width)
        plain_tabs = delimiter == "\t" and not dialect.quotes_everything
        if fields is None or (plain_tabs and not _quotes_were_needed(lines.taken, width)):
            lines.keep_first()
            fields = _split_plainly(lines.taken[0], delimiter, width)
        yield fields, "".join(lines.taken)


def _quotes_were_needed(lines: list[str], width: int) -> bool:
    """Whether a TSV record's quotes are a writer's. Many TSV files have no quoting at all."""
    if len(lines) > 1:
        return not all(line.count("\t") == width - 1 for line in (lines[0], lines[-1]))
    return '""' in lines[0] or lines[0].count("\t") != width - 1


def _split_plainly(line: str, delimiter: str, width: int) -> list[str] | None:
    """Read quotes as ordinary characters, if the line then has the right number of fields."""
    fields = line.rstrip("\r\n").split(delimiter)
    if delimiter != "\t":
        if any(field.startswith('"') and field.count('"') == 1 for field in fields):
            return None  # an open quote: the row was cut short, or its delimiters are text
        fields = [f[1:-1].replace('""', '"') if _QUOTED.fullmatch(f) else f for f in fields]
    return _fit(fields, width)


def _fit(fields: list[str] | None, width: int) -> list[str] | None:
    if fields is None or len(fields) == width:
        return fields
    return fields[:width] if len(fields) > width and not any(fields[width:]) else None


def _block(
    rows: list[list[str]], texts: list[str], unreadable: list[str], positions: dict[str, int]
) -> Block:
    columns = {
        name: pa.array([row[position] for row in rows], pa.string())
        for name, position in positions.items()
    }
    return Block(columns, lambda row: texts[row].rstrip("\r\n"), unreadable)
