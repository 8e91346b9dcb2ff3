"""JSON lines, Python-literal lines and JSON arrays."""

import ast
import codecs
import io
import json
import re
import warnings
from collections.abc import Iterator
from functools import partial
from itertools import accumulate, chain, islice
from operator import attrgetter
from typing import Any

import msgspec
import pyarrow as pa

from lgfr.data.formats import files
from lgfr.data.formats.files import BLOCK_BYTES, MAX_ROW_BYTES, Block, InputFile
from lgfr.errors import LgfrError

_BETWEEN_ITEMS = re.compile(r"[\s,\[\]]*")
_STRING_OR_BRACKET = re.compile(rb"""(?:"(?:[^"\\]|\\.)*+"?|'(?:[^'\\]|\\.)*+'?)|([\[{])|([\]}])""")
_MOST_DEPTH = 500
_HEADER_ROWS = 1000
_ROWS_PER_BLOCK = 5000


def recognise(head: str) -> str | None:
    """'JSON lines', 'JSON' (an array, or objects spread over lines), or None for neither."""
    if re.match(r"\s*(\[\s*\{|\{[ \t]*[\r\n])", head):
        return "JSON"
    first_lines = head.strip().split("\n", 10)[:10]
    objects = sum(bool(re.match(r"""\s*\{\s*u?["']""", line)) for line in first_lines)
    return "JSON lines" if head.lstrip().startswith("{") or 2 * objects > len(first_lines) else None


def header(file: InputFile, is_document: bool) -> list[str]:
    """The keys of the first rows."""
    lines = next(_line_blocks(file, is_document, 0, 1), [])[:_HEADER_ROWS]
    return list({key: None for line in lines for key in _parse_leniently(line) or ()})


def blocks(
    file: InputFile, names: list[str], whole: bool, is_document: bool, part: int, parts: int
) -> Iterator[Block]:
    fields = {f"field{number}": name for number, name in enumerate(names)}
    row_type = msgspec.defstruct("Row", [(f, Any, None) for f in fields], rename=fields, gc=False)
    decode = msgspec.json.Decoder(dict if whole else row_type).decode
    for lines in _line_blocks(file, is_document, part, parts):
        unreadable: list[str] = []
        try:
            if any(_is_too_deep(line) for line in lines if len(line) > 2 * _MOST_DEPTH):
                raise RecursionError
            rows: list[Any] = list(map(decode, lines))
        except ValueError, RecursionError:
            rows, readable = [], []
            for line in filter(bytes.strip, lines):
                if (parsed := _parse_leniently(line)) is None:
                    unreadable.append(line.decode().rstrip("\r\n"))
                else:
                    rows.append(parsed if whole else row_type(*map(parsed.get, names)))
                    readable.append(line)
            lines = readable
        nested: set[str] = set()
        if whole:
            keys = dict.fromkeys(chain(*rows, names))
            values = {str(key): [row.get(key) for row in rows] for key in keys}
            nested = {key for key in values if {list, dict} & set(map(type, values[key]))}
        else:
            values = {name: list(map(attrgetter(f), rows)) for f, name in fields.items()}
        columns = {name: _column(column) for name, column in values.items()}
        yield Block(columns, partial(_line, lines), unreadable, nested)


def _line(lines: list[bytes], row: int) -> str:
    return lines[row].decode().rstrip("\r\n")


def _line_blocks(
    file: InputFile, is_document: bool, part: int, parts: int
) -> Iterator[list[bytes]]:
    if file.encoding == "utf-8" and not is_document:
        for block in _byte_blocks(file, part, parts):
            if not block.isascii():
                _check_utf8(file, block)
            lines = io.BytesIO(block.removeprefix(codecs.BOM_UTF8)).readlines()
            if max(map(len, lines), default=0) > MAX_ROW_BYTES:
                raise files.row_too_long(file)
            yield lines
        return
    with files.open_text(file) as stream:
        rows = _items(stream, file) if is_document else files.bounded_lines(stream, file)
        batches = iter(lambda: [row.encode() for row in islice(rows, _ROWS_PER_BLOCK)], [])
        yield from islice(batches, part, None, parts)


def _check_utf8(file: InputFile, block: bytes) -> None:
    try:
        block.decode()
    except UnicodeError as error:
        raise files.wrong_encoding(file, error) from None


def _byte_blocks(file: InputFile, part: int, parts: int) -> Iterator[bytes]:
    """Blocks of whole lines: a byte range of a plain file, or every n-th block of a packed one."""
    with files.open_bytes(file) as stream:
        if not file.is_seekable:
            every = iter(lambda: stream.read(BLOCK_BYTES) + stream.readline(MAX_ROW_BYTES + 1), b"")
            yield from islice(every, part, None, parts)
            return
        # A part owns the lines that start after its first byte, up to and at its end.
        start, end = file.size * part // parts, file.size * (part + 1) // parts
        if part:
            stream.seek(start)
            stream.readline(MAX_ROW_BYTES + 1)
        while (left := end - stream.tell()) >= 0:
            block = stream.read(min(BLOCK_BYTES, left)) + stream.readline(MAX_ROW_BYTES + 1)
            if not block:
                return
            yield block


def _items(stream: Any, file: InputFile) -> Iterator[str]:
    """The text of each object in a JSON document, without holding the document."""
    decoder = json.JSONDecoder(strict=False)
    text = stream.read(BLOCK_BYTES)
    at, closer = 0, "]" if text.lstrip().startswith("[") else "}"
    last = text.rstrip()[-1:]
    while True:
        at = _BETWEEN_ITEMS.match(text, at).end()  # type: ignore[union-attr]
        try:
            _, end = decoder.raw_decode(text, at)
        except (ValueError, RecursionError) as error:
            more = stream.read(BLOCK_BYTES) if len(text) - at <= MAX_ROW_BYTES else ""
            if not more:
                if at == len(text) and last == closer:
                    return
                raise LgfrError(
                    f"{file.uri} is truncated or invalid JSON, or has an item of more than "
                    f"{MAX_ROW_BYTES >> 20} MiB, near {text[at : at + 60]!r}. Export it again."
                ) from error
            text, at, last = text[at:] + more, 0, more.rstrip()[-1:] or last
        else:
            yield text[at:end]
            at = end


def _parse_leniently(line: bytes) -> dict[str, Any] | None:
    """A row as the standard library reads it, with NaN and raw tabs, or as a Python literal."""
    if _is_too_deep(line):
        return None
    text = line.decode().lstrip("\ufeff").strip().rstrip(",")
    for parse in (lambda text: json.loads(text, strict=False), _literal):
        try:
            row = parse(text)
        except ValueError, SyntaxError, TypeError, RecursionError, MemoryError:
            continue
        return row if isinstance(row, dict) else None
    return None


def _is_too_deep(line: bytes) -> bool:
    # Removing the brackets is ten times as quick as `count`.
    if len(line) - len(line.replace(b"[", b"").replace(b"{", b"")) <= _MOST_DEPTH:
        return False
    steps = (bool(found[1]) - bool(found[2]) for found in _STRING_OR_BRACKET.finditer(line))
    return any(depth > _MOST_DEPTH for depth in accumulate(steps))


def _literal(text: str) -> Any:
    with warnings.catch_warnings(action="ignore"):  # old dumps have escapes such as "\/"
        return ast.literal_eval(text)


def _column(values: list[Any]) -> pa.Array:
    kinds = set(map(type, values)) - {type(None)}
    try:
        if kinds in ({str}, {bool}) or (kinds and kinds <= {int, float}):
            return pa.array(values, from_pandas=True)
    except OverflowError, UnicodeError, pa.ArrowInvalid:
        pass
    return pa.array(list(map(_as_text, values)), pa.string())


def _as_text(value: Any) -> str | None:
    if value is None or value != value:
        return None
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    elif isinstance(value, list | dict | bool):
        value = json.dumps(value, ensure_ascii=False, skipkeys=True, default=str)
    # Joins surrogate pairs, and replaces the half that a cut through an emoji leaves.
    return str(value).encode("utf-16", "surrogatepass").decode("utf-16", "replace")
