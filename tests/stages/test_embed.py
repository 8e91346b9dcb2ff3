import hashlib
import shutil

import numpy as np
import pytest

import lgfr
from lgfr.features import vector_store
from lgfr.features.encoder import Encoder
from lgfr.tables import Table
from tests.helpers import read_table


def test_each_text_has_the_bare_encoders_vector(finished, tiny_encoder):
    folder, result = finished
    texts = sorted({row["text"] for row in read_table(folder / "reviews")})
    stored = {row["text_hash"]: row["vector"] for row in read_table(folder / "features")}
    assert result["embed"] == {"encoded": len(texts), "reused": 0}
    vectors = [np.frombuffer(stored[hashlib.sha256(t.encode()).hexdigest()], "<f2") for t in texts]
    np.testing.assert_allclose(vectors, Encoder.load(encoder=tiny_encoder).encode(texts), atol=0.05)


def test_only_new_texts_are_encoded(workspace, review_file, tiny_encoder):
    old = {row["text"] for row in read_table(workspace / "reviews")}
    assert lgfr.embed(workspace=workspace, encoder=tiny_encoder) == {
        "encoded": 0,
        "reused": len(old),
    }
    lgfr.preprocess(review_file, workspace=workspace, min_user_reviews=3)
    new = {row["text"] for row in read_table(workspace / "reviews")} - old
    with pytest.raises(lgfr.LgfrError, match="Run `lgfr embed"):
        lgfr.train(workspace=workspace, encoder=tiny_encoder)
    counts = lgfr.embed(workspace=workspace, encoder=tiny_encoder)
    assert counts == {"encoded": len(new), "reused": len(old)}


def test_an_interrupted_job_keeps_its_finished_chunks(workspace, tiny_encoder, monkeypatch):
    total = len(read_table(workspace / "features"))
    shutil.rmtree(workspace / "features")
    write = Table.append

    def write_then_fail(*arguments, **options):
        write(*arguments, **options)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(vector_store, "FIRST_CHUNK_PER_SLOT", 20)
        patch.setattr(Table, "append", write_then_fail)
        lgfr.embed(workspace=workspace, encoder=tiny_encoder)
    kept = len(read_table(workspace / "features"))
    assert 0 < kept < total
    monkeypatch.setattr(vector_store, "FIRST_CHUNK_PER_SLOT", 20)
    counts = lgfr.embed(workspace=workspace, encoder=tiny_encoder)
    assert counts == {"encoded": total - kept, "reused": kept}
    assert len({row["text_hash"] for row in read_table(workspace / "features")}) == total


def test_vectors_of_other_settings_are_never_used(workspace, tiny_encoder):
    with pytest.raises(lgfr.LgfrError, match="Run `lgfr embed"):
        lgfr.train(workspace=workspace, encoder=tiny_encoder, pooling="mean")
