import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from upath import UPath

from lgfr import LgfrError
from lgfr.features import word_vectors
from lgfr.features.index import Index
from lgfr.features.vocabulary import Words
from lgfr.features.words import content_words


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("The strap is NOT good, never again!", ["strap", "not", "good", "never", "again"]),
        ("It doesn’t fit; I can't. No.", ["n't", "fit", "n't", "no"]),
        ("Bob's 'best' 12-string...ever", ["bob", "best", "12", "string", "ever"]),
        ("Très BIEN नमस्ते", ["très", "bien", "नमस्ते"]),
        ("it is the ...", []),
        ("", []),
    ],
)
def test_content_words(text, words):
    assert content_words(pa.array([text])).to_pylist() == [words]


@given(st.lists(st.text("ab '.T", max_size=12), max_size=8))
def test_a_texts_words_do_not_depend_on_its_batch(texts):
    alone = [content_words(pa.array([text])).to_pylist()[0] for text in texts]
    assert content_words(pa.array(["skipped", *texts])[1:]).to_pylist() == alone


def test_words_become_numbers_with_zero_for_the_unknown(tmp_path):
    Index(["good", "strap"]).save(UPath(tmp_path) / "words.json")
    feature = Words("encoder", "", None, 2, max_words=3, name="words", folder=str(tmp_path))
    rows = pa.RecordBatch.from_pydict({"text": ["Good red strap, good", "the", "strap"]})
    numbers, lengths = feature.arrays(feature.column(rows).to_numpy(zero_copy_only=False))
    assert (numbers.tolist(), lengths.tolist()) == ([1, 0, 2, 2], [3, 0, 1])


@pytest.mark.parametrize("header", ["", "3 2\n", "\ufeff"])
def test_reads_glove_and_word2vec_text(tmp_path, header):
    path = tmp_path / "vectors.txt"
    path.write_text(f"{header}good 1 2\r\nother 5 6\ntrès -0.5 4e0 \n", encoding="utf-8")
    vectors = word_vectors.look_up(["très", "absent", "good"], str(path), None)
    np.testing.assert_array_equal(vectors, [[-0.5, 4], [0, 0], [1, 2]])


@pytest.mark.parametrize("content", ["", "good very nice\n", "other 1 2\n"])
def test_a_file_without_usable_vectors_is_refused(tmp_path, content):
    (tmp_path / "vectors.txt").write_text(content)
    with pytest.raises(LgfrError, match="--word-vectors"):
        word_vectors.look_up(["good"], str(tmp_path / "vectors.txt"), None)
