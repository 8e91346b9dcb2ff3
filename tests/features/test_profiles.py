import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from lgfr.features.profiles import Profiles, Reviews
from lgfr.features.vocabulary import VocabularySettings, Words
from lgfr.workspace import Workspace

reviews_by_pair = st.dictionaries(
    st.tuples(st.integers(1, 3), st.integers(1, 4)),
    st.lists(st.integers(1, 99), max_size=4),
    min_size=1,
)


@given(reviews_by_pair, st.integers(1, 8))
def test_a_document_is_the_owners_other_reviews_in_order(texts, most):
    users, items = np.array(list(texts)).T
    words = np.array(sum(texts.values(), []), np.int32), np.array(list(map(len, texts.values())))
    profiles = Reviews({"user": users, "item": items, "rating": users, "words": words}, 4, 5)
    owners, others = np.divmod(np.arange(20), 5)
    found, lengths = profiles.documents("user", owners, others, most)
    expected = [
        [word for (u, i), text in texts.items() if u == owner and i != other for word in text][
            :most
        ]
        for owner, other in zip(owners, others, strict=True)
    ]
    assert (found.tolist(), lengths.tolist()) == (sum(expected, []), list(map(len, expected)))


def test_spark_keeps_the_training_reviews_newest_first(workspace, reviews):
    workspace, words = Workspace(workspace), Words.without_vectors(VocabularySettings())
    stored = Profiles(words, name="profiles").fitted(workspace, workspace.snapshot()).load()
    training = reviews.query("split == 'train'").sort_values("timestamp", ascending=False)
    assert stored["rating"].tolist() == training.rating.tolist()
