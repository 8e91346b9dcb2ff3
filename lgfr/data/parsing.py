"""One task's work: turn a share of a file into a Parquet file of `raw` and one of `rejects`."""

import uuid
from collections import Counter
from functools import partial

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import xxhash
from upath import UPath

from lgfr.data import values
from lgfr.data.cleaning import corrections, count_words
from lgfr.data.formats.files import Block
from lgfr.data.shares import Share
from lgfr.data.sources import Source
from lgfr.data.values import USUAL_SCALES, Scale
from lgfr.parquet_writer import listing, parquet_writer

RAW = pa.schema(
    {
        "row_id": pa.int64(),
        "user_id": pa.string(),
        "item_id": pa.string(),
        "rating": pa.float64(),
        "timestamp": values.TIME,
        "title": pa.string(),
        "text": pa.string(),
        # Derived here, so that filtering never has to read the texts.
        "cleaned_text": pa.string(),
        "words": pa.int32(),
        "text_digest": pa.int64(),
    }
)
REJECTS = pa.schema({"file": pa.string(), "text": pa.string(), "reason": pa.string()})
ROW_BITS = 32  # a row's id is its share's number, and then its place in that share's file
_ROW_GROUP_BYTES = 4 << 20  # small, so that a stretch of rows can be read with little waste
_FAULTS = ("no_user", "no_item", "no_rating", "rating_off_scale")


class Parsed(msgspec.Struct):
    """What came of a source or a share of it. Files are given as name: size."""

    raw_files: dict[str, int] = {}
    reject_files: dict[str, int] = {}
    valid: int = 0
    rejected: dict[str, int] = {}
    examples: dict[str, str] = {}
    times_nulled: int = 0
    times_unreadable: int = 0
    rated: int = 0
    on_usual_scale: list[int] = msgspec.field(default_factory=lambda: [0] * len(USUAL_SCALES))

    def add(self, other: Parsed) -> None:
        self.raw_files |= other.raw_files
        self.reject_files |= other.reject_files
        self.valid += other.valid
        self.rejected = dict(Counter(self.rejected) + Counter(other.rejected))
        self.examples = other.examples | self.examples
        self.times_nulled += other.times_nulled
        self.times_unreadable += other.times_unreadable
        self.rated += other.rated
        self.on_usual_scale = np.add(self.on_usual_scale, other.on_usual_scale).tolist()

    @property
    def read(self) -> int:
        return self.valid + sum(self.rejected.values())


def parse_share(share: Share, scale: Scale, raw_folder: UPath, rejects_folder: UPath) -> Parsed:
    total = Parsed()
    # A retried task writes new files, and only those that a task reports are committed.
    name = f"part-{share.number:05}-{uuid.uuid4().hex[:12]}.parquet"
    raw, rejects = raw_folder / name, rejects_folder / name
    with (
        parquet_writer(raw, _ROW_GROUP_BYTES) as write_raw,
        parquet_writer(rejects) as write_rejects,
    ):
        for block in share.source.blocks(share.part, share.parts):
            first_id = (share.number << ROW_BITS) + total.valid
            valid, rejected, counts = _parse_block(block, share.source, scale, first_id)
            write_raw(valid)
            write_rejects(rejected)
            total.add(counts)
    total.raw_files, total.reject_files = listing(raw), listing(rejects)
    return total


def share_of(file_name: str) -> int:
    return int(file_name.split("-")[-2])


def describe_texts(texts: pa.Array) -> dict[str, pa.Array]:
    """`raw`'s derived columns. `cleaned_text` is null where cleaning changes nothing."""
    corrected = corrections(texts)
    cleaned = pc.coalesce(corrected, texts)
    digests = map(xxhash.xxh3_64_intdigest, cleaned.cast(pa.binary()).to_numpy(False))
    return {
        "cleaned_text": corrected,
        "words": count_words(cleaned),
        "text_digest": pa.array(np.fromiter(digests, np.uint64, len(texts)).view(np.int64)),
    }


def _parse_block(
    block: Block, source: Source, scale: Scale, first_id: int
) -> tuple[pa.Table, pa.Table, Parsed]:
    column = partial(source.role, rows=block.columns)
    users, items = values.parse_ids(column("user")), values.parse_ids(column("item"))
    ratings = values.parse_numbers(column("rating"))
    faults = [users.is_null().to_numpy(False), items.is_null().to_numpy(False), np.isnan(ratings)]
    fault = np.select([*faults, ~values.on_scale(ratings, scale)], range(len(_FAULTS)), -1)
    bad_rows = np.flatnonzero(fault >= 0).tolist()
    reasons = [_FAULTS[fault[row]] for row in bad_rows] + ["unreadable"] * len(block.unreadable)
    originals = [block.original(row) for row in bad_rows] + block.unreadable
    rejects = pa.table([[source.file.uri] * len(reasons), originals, reasons], schema=REJECTS)

    def valid(array: pa.Array) -> pa.Array:
        return array.filter(pa.array(fault < 0)) if bad_rows else array

    times, nulled, not_times = values.parse_times(valid(column("time")), source.date_order)
    texts = values.as_text(valid(column("text"))).fill_null("")
    raw = {
        "row_id": np.arange(first_id, first_id + len(texts)),
        "user_id": valid(users),
        "item_id": valid(items),
        "rating": ratings[fault < 0],
        "timestamp": times,
        "title": values.as_text(valid(column("title"))),
        "text": texts,
    }
    examples = dict(zip(reasons[::-1], originals[::-1], strict=True))
    if not_times:
        examples["time"] = not_times[0]
    counts = Parsed(
        valid=len(texts),
        rejected=Counter(reasons),
        examples={reason: text[:120] for reason, text in examples.items()},
        times_nulled=nulled,
        times_unreadable=len(not_times),
        rated=int((~np.isnan(ratings)).sum()),
        on_usual_scale=[int(values.on_scale(ratings, usual).sum()) for usual in USUAL_SCALES],
    )
    return pa.table(raw | describe_texts(texts), schema=RAW), rejects, counts
