"""Find the input files, and work out each one's format and columns from its first rows."""

import codecs
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing

import msgspec
import pyarrow as pa
from upath import UPath

from lgfr.console import note
from lgfr.data import columns, values
from lgfr.data.formats import delimited, files, json_lines, parquet
from lgfr.data.formats.files import Block, InputFile
from lgfr.errors import LgfrError
from lgfr.settings import FileSettings, ReadSettings
from lgfr.workspace import locate

_SAMPLE_BYTES = 1 << 18
_NOT_DATA = re.compile(r"^[._]|^(readme|licen[cs]e)\b|\.md$", re.IGNORECASE)


class Source(msgspec.Struct, frozen=True):
    """An input file and all that decides how it is read. Equal sources give equal rows."""

    file: InputFile
    format: str
    columns: dict[str, str]
    date_order: str
    known_scale: tuple[float, float] | None = None
    dialect: delimited.Dialect | None = None

    def blocks(self, part: int = 0, parts: int = 1, whole: bool = False) -> Iterator[Block]:
        """One share of the file's rows, with the columns that have a role, or with all."""
        names = sorted(set(self.columns.values()) - {columns.FILE_NAME})
        if self.dialect is not None:
            return delimited.blocks(self.file, self.dialect, names, whole)
        if self.format == "Parquet":
            names = parquet.header(self.file) if whole else names
            return parquet.blocks(self.file, names, part, parts)
        return json_lines.blocks(self.file, names, whole, self.format == "JSON", part, parts)

    def role(self, role: str, rows: Mapping[str, pa.Array]) -> pa.Array:
        """The column of `rows` that has this role; nulls if the file has none."""
        name, size = self.columns.get(role), len(next(iter(rows.values())))
        if name == columns.FILE_NAME:
            return pa.repeat(self.file.stem, size)
        return rows[name] if name else pa.nulls(size, pa.string())

    def review_columns(self, rows: Mapping[str, pa.Array]) -> dict[str, pa.Array]:
        """The columns of `rows` under the names that a model takes."""
        names = {"user_id": "user", "item_id": "item"}
        return {n: self.role(names.get(n, n), rows) for n in (*names, "rating", "text", "title")}

    def complete_blocks(self, part: int = 0, parts: int = 1) -> Iterator[Block]:
        """`blocks` of a file that has no `rejects` table to take its unreadable rows."""
        for block in self.blocks(part, parts):
            if block.unreadable:
                raise LgfrError(
                    f"{self.file.uri} has a row that cannot be read as {self.format}: "
                    f"{block.unreadable[0][:120]!r}. Mend it or remove it."
                )
            yield block

    def most_parts(self, slots: int) -> int:
        """How many tasks can usefully share the file."""
        if self.format not in ("Parquet", "JSON lines"):
            return 1
        # Each task inflates all of a compressed file, which is quick, and parses only its share.
        return 1 << 20 if self.file.is_seekable else min(slots, 8)


def find_sources(
    inputs: Iterable[str | os.PathLike[str]],
    settings: FileSettings,
    layout: columns.Layout = columns.REVIEWS,
) -> list[Source]:
    try:
        encoding = codecs.lookup(settings.encoding).name
    except LookupError:
        raise LgfrError(
            f"Unknown --encoding '{settings.encoding}'. Try cp1252 or utf-16."
        ) from None
    paths = sorted({path for given in inputs for path in _expand(given)}, key=str)
    if not paths:
        raise LgfrError("No input was given. Name a review file, a folder or a glob.")
    chosen = layout.parse_choice(settings.columns)
    date_order = settings.date_order if isinstance(settings, ReadSettings) else "auto"
    return [_describe(InputFile.at(p, encoding), layout, chosen, date_order) for p in paths]


def show_sources(sources: list[Source]) -> None:
    alike: dict[str, list[str]] = {}
    for source in sources:
        roles = ", ".join(f"{role}={name}" for role, name in source.columns.items())
        alike.setdefault(f"{source.format} ({roles})", []).append(UPath(source.file.uri).name)
    for how, names in alike.items():
        others = f" and {len(names) - 1:,} more" if len(names) > 1 else ""
        note(f"Reading {names[0]}{others} as {how}")


def _expand(given: str | os.PathLike[str]) -> list[UPath]:
    path = locate(given)
    if path.exists():
        matches = [path]
    else:
        matches = [path.with_segments(path.fs.unstrip_protocol(p)) for p in path.fs.glob(path.path)]
    found = [file for match in matches for file in _files_under(locate(str(match)))]
    if not found:
        raise LgfrError(f"There is no file at {given}. Check the path.")
    return found


def _files_under(path: UPath) -> list[UPath]:
    if not path.is_dir():
        return [path]
    if (path / "_delta_log").exists():
        return parquet.delta_files(path)
    children = [child for child in path.iterdir() if not _NOT_DATA.search(child.name)]
    # A workspace may lie among its own inputs.
    children = [child for child in children if not (child / "lgfr.json").exists()]
    return [file for child in children for file in _files_under(child)]


def _describe(
    file: InputFile, layout: columns.Layout, chosen: dict[str, str], date_order: str
) -> Source:
    dialect = None
    head = files.head(file, _SAMPLE_BYTES)
    if head is None:
        kind, header = "Parquet", parquet.header(file)
    elif kind := json_lines.recognise(head) or "":
        header = json_lines.header(file, is_document=kind == "JSON")
    else:
        dialect = delimited.sniff(head, lambda row: layout.count_roles(row, chosen))
        kind, header = "TSV" if dialect.delimiter == "\t" else "CSV", dialect.header
    roles, scale = layout.assign_roles(header, chosen, file.uri)
    source = Source(file, kind, roles, date_order, scale, dialect)
    if date_order == "auto" and "time" in roles:
        with closing(source.blocks()) as blocks:  # type: ignore[type-var]
            for block in blocks:
                order = values.detect_date_order(block.columns[roles["time"]])
                return msgspec.structs.replace(source, date_order=order)
    return source
