"""Filtering and splitting on Spark, against a plain-Python reading of the rules."""

import hashlib
import random
from collections import Counter, defaultdict, namedtuple

import pytest

from lgfr.data.filtering import keep_core, mark_short_and_repeated
from lgfr.data.splitting import assign_splits

Row = namedtuple("Row", "user_id item_id rating timestamp words text_digest")
SCHEMA = "user_id string, item_id string, rating int, timestamp int, words int, text_digest int"


def random_rows(seed):
    draw = random.Random(seed)
    rows = []
    for _ in range(900):
        text = draw.randrange(60)
        user, item = int(draw.expovariate(1 / 30)), int(draw.expovariate(1 / 40))
        time = draw.choice([None, 1, 2, 3])
        rows.append(Row(f"u{user}", f"i{item}", draw.randint(1, 5), time, text // 3, text))
    return rows


def on_spark(spark, rows, min_user, min_item, by_time, partitions=2):
    frame = spark.createDataFrame(rows, SCHEMA).repartition(partitions)
    marked = mark_short_and_repeated(frame, min_words=2)
    core = keep_core(marked, min_user, min_item, lambda rows: rows.localCheckpoint())
    split = assign_splits(core, seed=7, by_time=by_time).where("split IS NOT NULL")
    return sorted(
        map(tuple, split.select("user_id", "item_id", "rating", "text_digest", "split").collect())
    )


def reference(rows, min_user, min_item, by_time):
    rows = [row for row in rows if row.words >= 2]
    rows.sort(key=lambda r: (-(r.timestamp or 0), -r.rating, r.text_digest, r.item_id))
    for key in (lambda r: (r.user_id, r.item_id), lambda r: (r.user_id, r.text_digest)):
        newest = {}
        for row in rows:
            newest.setdefault(key(row), row)
        rows = list(newest.values())
    while True:
        users, items = Counter(r.user_id for r in rows), Counter(r.item_id for r in rows)
        core = [r for r in rows if users[r.user_id] >= min_user and items[r.item_id] >= min_item]
        if core == rows:
            break
        rows = core
    by_user = defaultdict(list)
    for row in sorted(rows, key=lambda r: hashlib.md5(f"7\t{r[0]}\t{r[1]}".encode()).digest()):
        by_user[row.user_id].append(row)
    result = []
    for own in by_user.values():
        if by_time:
            own.sort(key=lambda r: -(r.timestamp or 0))
        n = len(own)
        test = max(1, int(n / 5 + 0.5)) if n > 1 else 0
        validation = max(1, int(n / 10 + 0.5)) if n > 2 else 0
        splits = ["test"] * test + ["validation"] * validation + ["train"] * (n - test - validation)
        result += [(*r[:3], r.text_digest, s) for r, s in zip(own, splits, strict=True)]
    return sorted(result)


@pytest.mark.parametrize(
    ("seed", "min_user", "min_item", "by_time"),
    [(0, 5, 1, False), (1, 1, 1, False), (2, 5, 5, False), (3, 3, 2, True)],
)
def test_agrees_with_the_reference(spark, seed, min_user, min_item, by_time):
    rows = random_rows(seed)
    expected = reference(rows, min_user, min_item, by_time)
    assert 100 < len(expected) < len(rows)
    assert on_spark(spark, rows, min_user, min_item, by_time) == expected


def test_marked_rows_stay_to_be_counted_when_their_user_leaves_the_core(spark):
    rows = [("few", "a", None), ("few", "b", "too_short"), ("many", "a", None), ("many", "b", None)]
    frame = spark.createDataFrame(rows, "user_id string, item_id string, dropped string")
    assert set(keep_core(frame, 2, 1, None).collect()) == set(rows[1:])


def test_row_order_and_partitions_have_no_effect(spark):
    rows = random_rows(4)
    first = on_spark(spark, rows, 5, 1, False, partitions=1)
    for partitions in (3, 8):
        random.Random(partitions).shuffle(rows)
        assert on_spark(spark, rows, 5, 1, False, partitions) == first


def test_halves_round_up(spark):
    rows = [(f"u{n}", f"i{k}", None) for n in (1, 2, 3, 5, 15, 25) for k in range(n)]
    split = assign_splits(
        spark.createDataFrame(rows, "user_id string, item_id string, dropped string"),
        0,
        by_time=False,
    )
    counts = Counter((row.user_id, row.split) for row in split.collect())
    sizes = {user: [counts[user, s] for s in ("train", "validation", "test")] for user, *_ in rows}
    assert sizes == {
        "u1": [1, 0, 0],
        "u2": [1, 0, 1],
        "u3": [1, 1, 1],
        "u5": [3, 1, 1],
        "u15": [10, 2, 3],
        "u25": [17, 3, 5],
    }
