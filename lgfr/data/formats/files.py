"""Opening input files, whatever their compression and encoding."""

import io
import lzma
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import IO, Any, TextIO

import fsspec.compression
import fsspec.utils
import msgspec
import pyarrow as pa
from isal.isal_zlib import error as IsalError
from upath import UPath

from lgfr.errors import LgfrError

MAX_ROW_BYTES = 4 << 20
BLOCK_BYTES = 4 << 20
_DAMAGE: Any = (
    EOFError,
    zlib.error,
    IsalError,
    lzma.LZMAError,
    zipfile.BadZipFile,
    pa.ArrowInvalid,
)


@dataclass
class Block:
    """Some rows of a file: columns by name, and the rows that could not be parsed at all."""

    columns: dict[str, pa.Array]
    original: Callable[[int], str]
    unreadable: list[str] = field(default_factory=list)
    nested: set[str] = field(default_factory=set)  # columns whose lists and objects are JSON text


class InputFile(msgspec.Struct, frozen=True):
    uri: str
    size: int
    modified: str
    encoding: str

    @classmethod
    def at(cls, path: UPath, encoding: str) -> InputFile:
        status = path.stat()
        return cls(str(path), status.st_size, str(status.st_mtime), encoding)

    @property
    def compression(self) -> str | None:
        return fsspec.utils.infer_compression(self.uri)

    @property
    def stem(self) -> str:
        """The name without its format's and its compression's endings."""
        path = UPath(self.uri)
        return UPath(path.stem).stem if self.compression else path.stem

    @property
    def is_seekable(self) -> bool:
        return self.compression is None and self.encoding == "utf-8"


@contextmanager
def open_bytes(file: InputFile) -> Iterator[IO[bytes]]:
    """The file's decompressed content. Damage and bad encodings end in a plain error."""
    try:
        with UPath(file.uri).open("rb") as stored:
            if file.compression == "zip" and len(zipfile.ZipFile(stored).namelist()) != 1:
                raise _archive(file)
            yield fsspec.compression.compr[file.compression](stored, mode="rb")
    except UnicodeError as error:
        raise wrong_encoding(file, error) from None
    except _DAMAGE as error:
        raise _damaged(file, error) from None
    except OSError as error:
        if error.errno is None:  # how gzip and bz2 report damage
            raise _damaged(file, error) from None
        raise LgfrError(f"Cannot read {file.uri}: {error.strerror}.") from None


@contextmanager
def open_text(file: InputFile) -> Iterator[TextIO]:
    with open_bytes(file) as stream:
        encoding = "utf-8-sig" if file.encoding == "utf-8" else file.encoding
        yield io.TextIOWrapper(stream, encoding, newline="")


def head(file: InputFile, size: int) -> str | None:
    """The first characters of a text file, or None for Parquet."""
    with open_bytes(file) as stream:
        start = stream.read(512)
    if start.startswith(b"PAR1"):
        return None
    if start[257:262] == b"ustar":
        raise _archive(file)
    if start.startswith((b"\x1f\x8b", b"PK\x03\x04", b"\x28\xb5\x2f\xfd", b"\xd0\xcf\x11\xe0")):
        raise LgfrError(
            f"{file.uri} is a spreadsheet, or is compressed in a way that its name does not say. "
            "Save it as CSV, or end its name in .gz, .bz2, .xz or .zip as fits."
        )
    with open_text(file) as lines:
        text = lines.read(size)
        if "\0" in text[:512]:
            raise UnicodeError("it holds NUL bytes")
    if not text.strip():
        raise LgfrError(f"{file.uri} is empty. Leave it out, or fetch it again.")
    return text


def bounded_lines(stream: TextIO, file: InputFile) -> Iterator[str]:
    while line := stream.readline(MAX_ROW_BYTES + 1):
        if len(line) > MAX_ROW_BYTES:
            raise row_too_long(file)
        yield line


def row_too_long(file: InputFile) -> LgfrError:
    return LgfrError(
        f"{file.uri} has a row of more than {MAX_ROW_BYTES >> 20} MiB, the limit. "
        "Check that it holds one review per row."
    )


def wrong_encoding(file: InputFile, error: UnicodeError) -> LgfrError:
    return LgfrError(
        f"{file.uri} is not {file.encoding} text ({error}). Name its encoding, "
        "such as --encoding cp1252 or --encoding utf-16."
    )


def _archive(file: InputFile) -> LgfrError:
    return LgfrError(f"{file.uri} is an archive (tar or zip). Unpack it and give lgfr the files.")


def _damaged(file: InputFile, error: Exception) -> LgfrError:
    return LgfrError(f"{file.uri} is truncated or damaged ({error}). Fetch it again.")
