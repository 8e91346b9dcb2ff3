import json
from collections import Counter
from statistics import mean, median

import pytest

import lgfr


def test_reviews_are_long_tailed_and_their_words_follow_the_rating(tmp_path):
    lgfr.generate(rows=21_000, output=tmp_path / "r.jsonl")
    rows = [json.loads(line) for line in (tmp_path / "r.jsonl").read_text().splitlines()]
    assert len(rows) == 21_000
    for sizes in (
        list(Counter(row["user_id"] for row in rows).values()),
        list(Counter(row["parent_asin"] for row in rows).values()),
        [len(row["text"].split()) for row in rows],
    ):
        assert max(sizes) > 8 * median(sizes)
    assert mean(row["rating"] for row in rows if "awful" in row["text"]) < 2.5
    assert mean(row["rating"] for row in rows if "superb" in row["text"]) > 4.4


def test_the_seed_decides_the_file_and_nothing_is_overwritten(tmp_path):
    for name, seed in [("a", 1), ("b", 1), ("c", 2)]:
        lgfr.generate(rows=50, seed=seed, output=tmp_path / name)
    with pytest.raises(lgfr.LgfrError, match="exists already"):
        lgfr.generate(rows=5, output=tmp_path / "a")
    a, b, c = ((tmp_path / name).read_bytes() for name in "abc")
    assert a == b != c
