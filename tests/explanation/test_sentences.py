import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lgfr.explanation.sentences import passages_of, sentences_of, shapley_values


def test_sentences_end_at_stops_but_not_within_numbers_or_abbreviations():
    assert sentences_of('Costs 4.50, i.e. little. "Great!" Buy it') == [
        "Costs 4.50, i.e. little.",
        '"Great!"',
        "Buy it",
    ]


@given(st.lists(st.sampled_from(["A.", "b", "C!", "好。", '"d."']), max_size=200).map(" ".join))
def test_passages_are_few_and_join_up_to_the_text(text):
    assert " ".join(passages_of(text)) == text
    assert len(passages_of(text)) <= 32


def test_the_glove_game():
    values = shapley_values(3, lambda teams: [0 in team and len(team) > 1 for team in teams])
    assert values == pytest.approx([2 / 3, 1 / 6, 1 / 6])


@pytest.mark.parametrize("players", [0, 1, 8, 32])
def test_sampled_values_are_exact_for_effects_of_one_or_two_players(players):
    own = np.arange(players)
    values = shapley_values(
        players, lambda teams: [own[list(t)].sum() + 2.0 * ({2, 5} <= set(t)) for t in teams]
    )
    assert values == pytest.approx(own + np.isin(own, [2, 5]))
