"""The defining tests of the models that read topics."""

from types import SimpleNamespace

import numpy as np
import pytest
from scipy.special import softmax

from lgfr.features.lda import mixtures_of
from lgfr.models.base import TrainingData
from tests.models.toys import Toy, pairs

STRINGS, DRUMS = "string fret tune pick " * 5, "drum stick cymbal snare " * 5
ROWS = [
    (u, i, 1 + (u * i) % 5, STRINGS if i % 2 else DRUMS) for u in range(1, 5) for i in range(1, 7)
]
REWORDED = [(u, i, stars, STRINGS if i < 3 else DRUMS) for u, i, stars, _ in ROWS]


def test_ctr_starts_an_item_at_its_topics():
    toy = Toy(ROWS)
    model = toy.model("ctr", topics=2)

    def vector(text):
        data = TrainingData(
            model.data.features | {"item": SimpleNamespace(index=range(9))}, 3, (1, 5)
        )
        reviews = toy.batch([(0, 8, text)]) | {"rating": np.array([3.0])}
        return model.with_reviews(reviews, data).weights["item"][8]

    theta = mixtures_of(model.lda["item"])
    assert vector(STRINGS * 4) == pytest.approx(theta[1]) and theta[1].sum() == pytest.approx(1)
    assert theta[1].max() > 0.95 and theta[1].argmax() != theta[2].argmax()
    assert vector("drum fret pick") == pytest.approx(vector("pick drum fret"))
    few = Toy(ROWS[:6]).model("ctr", topics=2)
    moved = [np.abs(m.weights["item"] - mixtures_of(m.lda["item"])).sum() for m in (few, model)]
    assert 0 < moved[0] < moved[1]


def test_hft_makes_item_factors_the_topics():
    def fitted(rows, weight):
        return Toy(rows).model("hft", topics=2, text_weight=weight, regularization=1)

    model = fitted(ROWS, 0.1)
    shown = [clue.amount for clue in model.evidence(1, 1)["The item's topics, by share"]]
    assert shown == pytest.approx(softmax(model.weights["kappa"] * model.weights["item"][1]))
    topics = model.mixtures(model.weights)[1:7].argmax(axis=1)
    assert (topics[::2] != topics[1::2]).all() and max(shown) > 0.9
    assert np.abs(model.weights["item"] - fitted(REWORDED, 0.1).weights["item"]).max() > 0.01
    np.testing.assert_allclose(fitted(ROWS, 0).weights["item"], fitted(REWORDED, 0).weights["item"])


@pytest.mark.parametrize(("stars", "share"), [((5, 1), 5 / 6), ((1, 5), 1 / 6)])
def test_rblt_counts_words_once_per_star(stars, share):
    toy = Toy([*ROWS, (1, 7, stars[0], STRINGS), (2, 7, stars[1], DRUMS)])
    theta = mixtures_of(toy.model("rblt", topics=2).lda["item"])
    assert theta[7, theta[1].argmax()] == pytest.approx(share, abs=0.02)


def test_topicmf_gives_each_review_topics_from_both_sides():
    model, other = (
        Toy(rows).model("topicmf", topics=2, text_weight=30) for rows in (ROWS, REWORDED)
    )
    weights, reviews = model.weights, pairs((1, 1), (2, 1))
    mixtures = model.mixtures(weights, reviews)
    assert not np.allclose(*mixtures)
    assert (model.mixtures(weights | {"user": -weights["user"]}, reviews) == mixtures).all()
    assert all(np.abs(weights[p] - other.weights[p]).max() > 1e-3 for p in ("user", "item"))
    assert weights["topics"].min() >= 0


def test_alfm_counts_an_aspect_as_far_as_the_two_sides_topics_agree():
    model, ids = Toy(ROWS).model("alfm", aspects=2, topics=2, sampling_sweeps=30), pairs((1, 1))
    words = [set(model.vocabulary.heaviest(t, 4).split(", ")) for t in model.weights["topics"].T]
    assert set(STRINGS.split()) in words and set(DRUMS.split()) in words
    model.weights["user_topics"][1], model.weights["item_topics"][1] = (
        [[1, 0], [0.3, 0.7]],
        [[0, 1], [0.3, 0.7]],
    )
    (importance,), _ = model.aspects(*ids.values())
    assert importance.sum() == pytest.approx(1)
    p, q = (model.weights["masks"][1] * model.weights[party][1] for party in ids)
    assert model.aspect_terms(*ids.values())[0] == pytest.approx(
        [0, importance[1] * p @ q], abs=1e-7
    )


def test_anr_weighs_words_by_aspect_and_aspects_by_pair(eager):
    network = Toy([*ROWS[:4], (2, 5, 3, DRUMS), (2, 6, 3, STRINGS)]).model("anr", word_size=8)
    (user, item), (same_user, other) = network.towers(2, 1), network.towers(2, 2)
    assert not np.allclose(user["attention"][0, :, 0], user["attention"][0, :, 1])
    assert np.allclose(user["aspects"], same_user["aspects"])
    assert not np.allclose(network.importance(user, item)[0], network.importance(user, other)[0])
    base = network.data.mean + user["bias"] + item["bias"]
    terms = network.aspect_terms(user, item).numpy()
    assert network.predict(pairs((2, 1))) == pytest.approx(base.numpy() + terms.sum(), abs=1e-5)
