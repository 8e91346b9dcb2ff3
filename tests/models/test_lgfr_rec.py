"""Two camps of users. Each reviews its own half of the items, in its own words."""

from types import SimpleNamespace

import numpy as np
import pytest

from lgfr.models.base import TrainingData
from lgfr.models.fusion.lgfr_rec import LGFRRec

USERS, ITEMS, WORDS = 200, 60, 20
SIZES = {"local_size": 4, "global_size": 2, "factors": 4}


def data(users=USERS, items=ITEMS):
    sizes = {"user": users, "item": items, "words": WORDS}
    features = {name: SimpleNamespace(index=range(size + 1)) for name, size in sizes.items()}
    return TrainingData(features, 3.5, (1, 5))


def reviews_of(users, items, camps, ratings):
    random = np.random.default_rng(0)
    words = 2 * random.integers(WORDS // 2, size=(len(users), 6)) + 1 + np.array(camps)[:, None]
    vectors = random.normal(size=(len(users), 8)) + np.array(camps)[:, None]
    return {
        "user": np.array(users, np.int32),
        "item": np.array(items, np.int32),
        "rating": np.array(ratings, np.float32),
        "words": (words.ravel().astype(np.int32), np.full(len(users), 6, np.int32)),
        "vector": vectors.astype(np.float16),
    }


def fitted(ratings_of, **values):
    random = np.random.default_rng(1)
    users = np.repeat(np.arange(1, USERS + 1), 6)
    items = np.concatenate([2 * random.permutation(ITEMS // 2)[:6] + 2 - u % 2 for u in users[::6]])
    rows = reviews_of(users, items, users % 2, ratings_of(users, random))
    model = LGFRRec(SIZES | values, data())
    model.adapt(rows)
    model.set_weights(model.fit(model.condense(rows)))
    return model


@pytest.fixture(scope="module")
def model():
    return fitted(lambda users, _: 5 - 2 * (users % 5 == 0))


def best_items(model, user):
    return np.argsort(-model.scores(np.array([user]))[0, 1:])[:10] + 1


def test_users_get_their_own_camps_items(model):
    assert all((best_items(model, user) % 2 == user % 2).all() for user in range(1, 21))


@pytest.mark.parametrize("camp", [0, 1])
def test_words_alone_place_a_new_user(model, camp):
    new, before = USERS + 1, model.scores(np.arange(3))
    wiser = model.with_reviews(
        reviews_of([new] * 3, [0] * 3, [camp] * 3, [np.nan] * 3), data(users=new)
    )
    assert (best_items(wiser, new) % 2 == camp).mean() >= 0.8
    assert (model.scores(np.arange(3)) == before).all()


def test_a_new_items_reviews_set_its_audience_and_its_stars(model):
    new, stars = ITEMS + 1, []
    for rating in (1, 5):
        wiser = model.with_reviews(
            reviews_of([1, 3, 7], [new] * 3, [1] * 3, [rating] * 3), data(items=new)
        )
        stars.append(wiser.predict({"user": np.array([9]), "item": np.array([new])})[0])
    assert stars[1] > stars[0] + 0.5
    same_camp, other_camp = wiser.scores(np.array([9, 8]))[:, new]
    assert same_camp > other_camp + 1


def test_it_does_not_learn_to_read_a_pairs_own_rating():
    # With the pair's own review in its profiles, the model would trust biases of random stars.
    model = fitted(lambda users, random: random.choice([2, 5], len(users)))
    pairs = {"user": np.arange(1, USERS + 1), "item": np.arange(USERS) % ITEMS + 1}
    trusting = model.weights["user_bias"][pairs["user"], 0]
    assert model.predict(pairs).std() < 0.8 * trusting.std()


def test_the_parts_add_up_to_the_score(model):
    for user, item in [(1, 1), (2, 7), (8, 30)]:
        score, parts = model.scores(np.array([user]))[0, item], model.score_parts(user, item)
        assert sum(parts.values()) == pytest.approx(score, abs=1e-4)
        earlier = model.earlier_items(user, item)
        assert sum(earlier.values()) == pytest.approx(parts["earlier items"], abs=1e-4)


def test_one_review_is_enough_to_fit():
    rows, model = reviews_of([1], [1], [0], [4]), LGFRRec({}, data(1, 1))
    model.adapt(rows)
    model.set_weights(model.fit(model.condense(rows)))
    assert np.isfinite([*model.predict(rows), *model.scores(np.arange(2)).ravel()]).all()
