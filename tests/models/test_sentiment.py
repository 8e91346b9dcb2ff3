"""The defining tests of the models that read opinions."""

import numpy as np
import pytest
from scipy.optimize import approx_fprime

from lgfr.features.opinions import Tagged
from lgfr.models.sentiment.term_tagger import TermTagger
from lgfr.models.sentiment.word_sources import Drawn
from tests.models.toys import Toy, pairs, randomised

ONE, TWO = np.array([1], np.int32), np.array([2], np.int32)
PRAISE, BLAME = "superb lovely joy", "awful junk broken"
ROWS = [
    (u, i, *((5, PRAISE) if (u + i) % 3 else (1, BLAME))) for u in range(1, 6) for i in range(1, 5)
]


def test_poirier_votes_on_inferred_ratings_alone():
    toy, asked = Toy(ROWS[1:]), pairs((1, 1))
    classifier = toy.unfitted("poirier").classifier(toy.train)

    def rating(rows):
        model = toy.unfitted("poirier")
        model.set_weights(
            model.fit_inferred(toy.batch([(u, i, t) for u, i, _, t in rows]), classifier)
        )
        return model.predict(asked)[0]

    assert rating(ROWS[1:]) == toy.model("poirier").predict(asked)[0]
    assert (
        rating([(u, i, r, BLAME if u == 1 else t) for u, i, r, t in ROWS[1:]])
        < rating(ROWS[1:]) - 1
    )


@pytest.mark.parametrize("sign", [1, -1])
def test_efm_ranks_by_the_aspect_that_a_user_stresses(sign):
    rows = [(1, 3, 4), (2, 1, 4), (2, 2, 4), (2, 3, 4)]
    mentions = [(1, 3, "battery", 1)] * 4 + [(1, 3, "screen", 1)]
    mentions += [(2, 1, "battery", sign), (2, 2, "battery", -sign)] * 3
    model = Toy(rows, mentions).model(
        "efm", cared_aspects=1, factors=4, regularization=0.01, sweeps=100
    )
    assert model.observed("user")[2][1] == pytest.approx(2.848, abs=1e-3)
    assert np.sign(np.subtract(*model.scores(ONE)[0, 1:3])) == sign


def test_jmars_rates_each_aspect_by_the_words_about_it():
    text = "plot gripping twist gripping acting wooden cast wooden " * 5
    rows = [(u, i, 3, text if i == 1 else "plot acting " * 9) for u in range(1, 9) for i in (1, 2)]
    toy = Toy(rows)
    model = toy.unfitted("jmars", aspects=2, factors=2, regularization=0.1, rounds=15)
    priors = np.full((7, 10), 1e-3)
    for word, option in {
        "plot": 4,
        "twist": 4,
        "acting": 5,
        "cast": 5,
        "gripping": 7,
        "wooden": 8,
    }.items():
        priors[model.vocabulary.index.names.get_loc(word) + 1, option] = 1e4
    priors[0] = 1e4  # so that no other option can take these words cheaply
    model.word_priors = lambda: priors
    model.set_weights(model.fit(toy.train))
    (attention,), (ratings,) = model.aspects(ONE, ONE)
    assert ratings[0] > ratings[1] + 1
    assert model.predict(pairs((1, 1))) == pytest.approx(3 + attention @ ratings)


def test_jmarss_gradient_is_that_of_its_loss():
    toy, random = Toy(ROWS), np.random.default_rng(0)
    model = toy.model("jmars", aspects=2, factors=2, rounds=1)
    model.weights = {
        n: random.normal(size=w.shape) for n, w in model.weights.items() if n != "topics"
    }
    drawn = Drawn(*(random.random((20, *shape)) for shape in ([2], [2], [2, 2])))
    arguments = toy.train, model.targets(toy.train), drawn
    for name, gradient in model._loss(*arguments)[1].items():
        start = model.weights[name]

        def loss(point, name=name, shape=start.shape):
            model.weights[name] = point.reshape(shape)
            return model._loss(*arguments)[0]

        np.testing.assert_allclose(
            approx_fprime(start.ravel(), loss, 1e-6), gradient.ravel(), atol=1e-2
        )
        model.weights[name] = start


def test_upcf_joins_users_who_share_no_item():
    rows = [(1, 1, 5), (1, 2, 1), (2, 3, 5), (2, 4, 1), (3, 2, 3), (4, 4, 3)]
    signs = [1, -1, 1, -1, 1, 1]
    model = Toy(rows, [(u, i, "tone", s) for (u, i, _), s in zip(rows, signs, strict=True)]).model(
        "upcf", damping=0
    )
    assert model.weights["need"][1:3, 0] == pytest.approx([1, 1])
    assert model.similarities(ONE, np.array([3], np.int32)) == pytest.approx([1])
    assert model.predict(pairs((1, 3))) == pytest.approx([5])


def test_multi_u2u_measures_the_distance_of_opinions():
    rows = [(1, 1, 3), (2, 1, 3), (3, 1, 3), *((user, 2, 3) for user in (2, 3, 4))]
    mentions = [
        (u, 1, a, s * t)
        for u, s in ((1, 1), (2, -1), (3, 1))
        for a, t in (("food", 1), ("service", -1))
    ]
    assert Toy(rows, mentions).model("multi-u2u").similarities(ONE, TWO) == pytest.approx(
        [1 / 3, 1, 0]
    )


def test_sbfm_fits_the_words_too_and_trusts_who_agrees_with_themselves():
    toys = [Toy([(*ROWS[0][:3], text), *ROWS[1:]]) for text in (PRAISE, BLAME)]
    glowing, scathing = (toy.model("sbfm", regularization=0.1) for toy in toys)
    assert scathing.predict(pairs((1, 1))) < glowing.predict(pairs((1, 1))) - 0.5
    assert scathing.weights["reliability"][1] < glowing.weights["reliability"][1]
    plain = glowing.factorize(toys[0].train, glowing.targets(toys[0].train), np.ones(20))
    np.testing.assert_allclose(
        plain["item"], toys[0].model("pmf", regularization=0.1).weights["item"]
    )


def test_aodr_weighs_opinions_by_what_a_user_talks_about():
    toy = Toy([(user, item, 3) for user in range(1, 9) for item in (1, 2)])
    model = toy.unfitted("aodr", aspects=2, tensor_regularization=0.01)
    mentions = [
        (review, aspect, 1 if aspect == item - 1 else -1)
        for review, (user, item) in enumerate(
            zip(toy.train["user"], toy.train["item"], strict=True)
        )
        for aspect in [0, 1] + [user % 2] * 6
    ]
    model.weights = model.start(0) | {"gain": 1, "usual_opinion": 0}
    model.weights |= model.fit_tensors(toy.train, *map(np.array, zip(*mentions, strict=True)))
    ratings = model.ratings(np.array([1, 2]))
    assert ratings[:, 1] - ratings[:, 2] == pytest.approx([-1.5, 1.5], abs=0.1)
    model.weights["attention.aspect"][:] = 0
    assert np.diff(model.ratings(np.array([1, 2]))[:, 1:3]) == pytest.approx(0, abs=0.1)


def test_aodrs_tagger_reads_parts_of_speech(eager):
    data = Toy(ROWS).unfitted("aodr").data
    tagger, words = randomised(TermTagger({}, data)), np.array([1, 2, 3], np.int32)
    first, second = (
        tagger.logits(Tagged(words, tags, words, words)) for tags in (words, words[::-1])
    )
    assert not np.allclose(first, second)
