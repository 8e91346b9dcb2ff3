"""Files as people save them give the rows of a clean file, or an error that names the cause."""

import bz2
import csv
import gzip
import io
import json
import lzma
import tarfile
import tempfile
from datetime import UTC, datetime
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st
from upath import UPath

from lgfr import LgfrError
from lgfr.data.formats import json_lines
from lgfr.data.parsing import Share, parse_share
from lgfr.data.sources import find_sources
from lgfr.settings import ReadSettings

HEADER = ["user", "item", "rating", "text", "time"]
ROWS = [
    ["7", "a", 5, 'She said "wow", twice; truly', 1_700_006_400],
    ["007", "b", 3.5, "Line one\nline two", 1_600_041_600],
    ["x", "c", 1, "Très cher, 日本語", 1_500_076_800],
]
OBJECTS = [dict(zip(HEADER, row, strict=True)) for row in ROWS]


def parse(content, name="reviews.csv", parts=1, **settings):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        (source,) = find_sources([path], ReadSettings(**settings))
        tables = UPath(folder) / "raw" / "batch", UPath(folder) / "rejects" / "batch"
        for part in range(parts):
            parse_share(Share(source, part, parts, part), (1, 5), *tables)
        raw, rejects = (
            [row for file in sorted(table.glob("*")) for row in pq.read_table(file).to_pylist()]
            for table in tables
        )
    rows = [
        [
            r["user_id"],
            r["item_id"],
            r["rating"],
            r["text"],
            (t := r["timestamp"]) and t.timestamp(),
        ]
        for r in raw
    ]
    return rows, [(reject["reason"], reject["text"]) for reject in rejects]


def delimited(rows=ROWS, header=HEADER, **dialect):
    text = io.StringIO()
    csv.writer(text, **{"lineterminator": "\n"} | dialect).writerows([header, *rows])
    return text.getvalue()


def lines(objects=OBJECTS, dump=json.dumps):
    return "".join(dump(row) + "\n" for row in objects)


def parquet(objects=OBJECTS):
    file = io.BytesIO()
    pq.write_table(pa.Table.from_pylist(objects), file, row_group_size=2)
    return file.getvalue()


def changed(key, change):
    return [row | {key: change(row[key])} for row in OBJECTS]


def dated(layout):
    return lines(changed("time", lambda time: f"{datetime.fromtimestamp(time, UTC):{layout}}"))


def tar():
    file = io.BytesIO()
    with tarfile.open(fileobj=file, mode="w:gz") as archive:
        archive.addfile(tarfile.TarInfo("reviews.csv"))
    return file.getvalue()


DECIMAL_COMMAS = [[u, i, str(r).replace(".", ","), *rest] for u, i, r, *rest in ROWS]
SAME_AS_CLEAN = {
    "clean.csv": delimited(),
    "bom.csv": "\ufeff" + delimited(),
    "crlf.csv": delimited(lineterminator="\r\n"),
    "blank-rows.csv": delimited([ROWS[0], [], [""] * 5, *ROWS[1:], []]),
    "title.csv": "Reviews, exported by user 7\n\n" + delimited(),
    "semicolons.csv": "sep=;\n" + delimited(DECIMAL_COMMAS, delimiter=";"),
    "all-quoted.csv": delimited(quoting=csv.QUOTE_ALL),
    "joined.csv": delimited(ROWS[:1]) + delimited(ROWS[1:]),
    "upper-case.csv": delimited(header=["User ID", "ITEM", "Stars", "Review_Text", "Date"]),
    "quoted.tsv": delimited(delimiter="\t"),
    "all-quoted.tsv": delimited(delimiter="\t", quoting=csv.QUOTE_ALL),
    "packed.csv.bz2": bz2.compress(delimited().encode()),
    "clean.jsonl": lines(),
    "windows.jsonl": "\ufeff" + lines().replace("\n", "\r\n\r\n"),
    "no-last-newline.json": lines().rstrip(),
    "two-members.jsonl.gz": b"".join(gzip.compress(lines([row]).encode()) for row in OBJECTS),
    "packed.jsonl.xz": lzma.compress(lines().encode()),
    "literals.json": lines(dump=repr),
    "array.json": json.dumps(OBJECTS),
    "indented.json": json.dumps(OBJECTS, indent=2, ensure_ascii=False),
    "number-ids.jsonl": lines([OBJECTS[0] | {"user": 7}, *OBJECTS[1:]]),
    "text-ratings.jsonl": lines(changed("rating", str)),
    "milliseconds.jsonl": lines(changed("time", lambda time: time * 1000)),
    "iso-dates.jsonl": dated("%Y-%m-%d"),
    "zoned.jsonl": dated("%Y-%m-%dT02:00:00+02:00"),
    "written-dates.jsonl": dated("%d %B %Y"),
    "us-dates.jsonl": dated("%m/%d/%Y"),
    "dotted-dates.jsonl": dated("%d.%m.%Y"),
    "compact-dates.jsonl": dated("%Y%m%d"),
    "plain.parquet": parquet(),
    "typed.parquet": parquet(changed("time", lambda time: datetime.fromtimestamp(time, UTC))),
}


@pytest.mark.parametrize("name", SAME_AS_CLEAN)
def test_gives_the_clean_rows(name):
    assert parse(SAME_AS_CLEAN[name], name) == (ROWS, [])


@pytest.mark.parametrize("name", ["clean.csv", "clean.jsonl", "indented.json"])
def test_reads_a_named_encoding(name):
    content = SAME_AS_CLEAN[name].encode("utf-16")
    assert parse(content, name, encoding="utf-16") == (ROWS, [])
    with pytest.raises(LgfrError, match="--encoding"):
        parse(content, name)


def test_quotes_in_an_unquoted_tsv_are_text():
    texts = ['"Opens a quote', 'a 12" record', '"Whole"', '"Half" quoted', '"Again', 'to 7"']
    content = "user\titem\trating\ttext\n" + "".join(f"u\ti\t5\t{text}\n" for text in texts)
    rows, rejects = parse(content, "reviews.tsv")
    assert ([row[3] for row in rows], rejects) == (texts, [])


def test_an_unclosed_quote_costs_one_row():
    rows, rejects = parse('user,item,rating,text\nu,a,5,"cut off\nu,b,4,fine\nu,c,3,"also, fine"\n')
    assert [row[1] for row in rows] == ["b", "c"]
    assert rejects == [("unreadable", 'u,a,5,"cut off')]


def test_bad_rows_are_rejected_with_their_text_and_reason():
    good = OBJECTS[0]
    bad = [
        ("no_user", json.dumps(good | {"user": " "})),
        ("no_item", json.dumps(good | {"item": None})),
        ("no_rating", json.dumps(good | {"rating": "Null"})),
        ("no_rating", json.dumps(good | {"rating": True})),
        ("no_rating", json.dumps(good | {"rating": float("nan")})),
        ("rating_off_scale", json.dumps(good | {"rating": 6})),
        ("unreadable", '{"user": "cut'),
        ("unreadable", "[1, 2]"),
        ("unreadable", "{'user': __import__('os').getpid()}"),
        ("unreadable", '{"deep": ' + "[" * 100_000 + "]" * 100_000 + "}"),
    ]
    assert parse(lines() + "\n".join(text for _, text in bad), "r.jsonl") == (ROWS, bad)


def test_an_impossible_time_becomes_null_and_the_row_stays():
    times = [-5, 0, 99_999_999_999, "2023-02-30", "soon", "May 5", None]
    rows, _ = parse(lines([OBJECTS[0] | {"time": time} for time in times]), "r.jsonl")
    assert [row[4] for row in rows] == [None] * len(times)


def test_the_item_may_be_the_files_name():
    content = gzip.compress(b"user,rating,text\nu,5,fine\n")
    assert parse(content, "Dr. No.csv.gz", columns="item=@file")[0][0][1] == "Dr. No"


def test_an_ambiguous_date_needs_its_order():
    content = "user,item,rating,text,date\nu,i,5,fine,01/02/2024\n"
    with pytest.raises(LgfrError, match="01/02/2024.*--date-order"):
        parse(content)
    first_of_february = datetime(2024, 2, 1, tzinfo=UTC).timestamp()
    assert parse(content, date_order="dmy")[0][0][4] == first_of_february


REFUSED = {
    "cut.jsonl.gz": (gzip.compress(lines().encode())[:-20], "truncated"),
    "cut.json": (json.dumps(OBJECTS)[:-1], "truncated"),
    "cut.parquet": (parquet()[:-20], "truncated"),
    "all.tar.gz": (tar(), "archive"),
    "unnamed.csv": (gzip.compress(b"user"), "compressed"),
    "empty.csv": ("\n", "is empty"),
    "latin.csv": ("user,item,rating,text\nu,i,5,Très".encode("cp1252"), "--encoding"),
    "late-latin.jsonl": (lines().encode() * 20_000 + b'{"other": "\xe8"}\n', "--encoding"),
    "long.jsonl": (lines() + "x" * (9 << 20), "more than 4 MiB"),
    "long.csv": (delimited() + "x" * (5 << 20), "more than 4 MiB"),
    "two-ratings.csv": ("user,item,stars,score,text\n", "stars, score.*--columns rating="),
    "no-text.csv": ("user,item,rating\n", "no text column.*user, item, rating"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_refuses_with_the_cause(name):
    content, message = REFUSED[name]
    with pytest.raises(LgfrError, match=message):
        parse(content, name)


@given(st.lists(st.integers(0, 60), min_size=1, max_size=25), st.integers(1, 9), st.booleans())
def test_every_line_belongs_to_exactly_one_share(lengths, parts, packed):
    objects = [OBJECTS[0] | {"item": str(n), "text": "x" * k} for n, k in enumerate(lengths)]
    content = lines(objects).encode()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(json_lines, "BLOCK_BYTES", 100)
        if packed:
            rows, rejects = parse(gzip.compress(content), "r.jsonl.gz", parts)
        else:
            rows, rejects = parse(content, "r.jsonl", parts)
    assert (sorted(int(row[1]) for row in rows), rejects) == (list(range(len(lengths))), [])


@given(st.lists(st.text(st.sampled_from('ab ,;"\n\t'), min_size=1), min_size=1, max_size=6))
def test_any_text_survives_csv(texts):
    rows = [["u", "i", 5, text, 1_700_006_400] for text in texts]
    assert parse(delimited(rows)) == (rows, [])


@pytest.mark.parametrize(
    ("name", "valid"),
    [
        ("reviews_Musical_Instruments_5.json.gz", 10_261),
        ("sample_Musical_Instruments.jsonl.gz", 5_005),
        ("Gift_Cards_5.json.gz", 2_972),
        ("AMAZON_FASHION_5.json.gz", 3_176),
        ("clothing_python_literals.json.gz", 1_000),
        ("fine_food_reviews_1k.csv", 1_000),
        ("amazon_reviews_us_Gift_Card_v1_00.tsv", 1_452),
        ("yelp_academic_dataset_review.json", 999),
    ],
)
def test_published_formats_need_no_flags(sample_data, name, valid):
    rows, rejects = parse((sample_data / name).read_bytes(), name)
    assert (len(rows), rejects) == (valid, [])
    assert all(row[4] for row in rows)


def test_the_limits_of_nesting():
    def nested(depth):
        return json.dumps(OBJECTS[0])[:-1] + ', "deep": ' + "[" * depth + "]" * depth + "}\n"

    brackets = json.dumps(OBJECTS[0] | {"text": "it's \"[" * 600})
    raw, rejects = parse(nested(499) + nested(500) + brackets, "reviews.jsonl")
    assert (len(raw), len(rejects)) == (2, 1)


def test_a_spreadsheets_day_numbers_and_full_width_digits():
    rows, _ = parse("user,item,rating,text,date\nu,a,５,fine,45245\nu,b,4,good,45245.5\n")
    assert [(row[2], row[4]) for row in rows] == [(5, 1_700_006_400), (4, 1_700_049_600)]
