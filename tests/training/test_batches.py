import tempfile

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from hypothesis import given, settings
from hypothesis import strategies as st

from lgfr.training.batches import Shard
from lgfr.training.examples import Examples, Part


def write_examples(folder, sizes):
    """Each row's rating is its serial number."""
    parts = []
    for number, size in enumerate(sizes):
        if size:
            ratings = np.arange(size, dtype="float32") + sum(sizes[:number])
            pq.write_table(pa.table({"rating": ratings}), f"{folder}/{number}.parquet", 7)
            parts.append(Part("train", number, f"{number}.parquet", size, 0))
    return Examples(str(folder), parts, len(sizes))


def ratings(batches):
    return [batch["rating"].tolist() for batch in batches]


@settings(max_examples=25)
@given(
    st.lists(st.integers(0, 40), min_size=1, max_size=6).filter(any),
    st.integers(1, 4),
    st.integers(1, 16),
)
def test_workers_take_equal_steps_and_every_row_once(sizes, workers, batch_size):
    with tempfile.TemporaryDirectory() as folder:
        examples = write_examples(folder, sizes)
        shards = [Shard(examples, [], rank, workers) for rank in range(workers)]
        epochs = [shard.training(batch_size, seed=0, epoch=3) for shard in shards]
        taken = [ratings(batches) for _, batches in epochs]
        scored = [ratings(shard.scoring("train")) for shard in shards]
    assert {len(batches) for batches in taken} == {steps for steps, _ in epochs} == {len(taken[0])}
    assert max(len(batch) for batches in taken for batch in batches) <= batch_size
    for shares in (taken, scored):
        assert sorted(sum(sum(shares, []), [])) == list(range(sum(sizes)))


def test_the_seed_and_the_epoch_decide_the_order(tmp_path):
    shard = Shard(write_examples(tmp_path, [50, 60]), [], 0, 1)
    first, again, next_epoch, other_seed = (
        ratings(shard.training(8, seed, epoch)[1])
        for seed, epoch in [(0, 0), (0, 0), (0, 1), (1, 0)]
    )
    assert first == again
    assert set(first[0]) != set(next_epoch[0])
    assert set(first[0]) != set(other_seed[0])
