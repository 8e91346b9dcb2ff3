import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score

import lgfr
from lgfr.evaluation.ranking import Rules, Tally, User
from lgfr.presentation import show


def measure(scores, users, rules):
    tally = Tally()
    tally.count(np.array(scores, np.float32), [User(*map(np.array, u)) for u in users], rules)
    return tally.metrics(rules)


def test_hit_miss_hit_with_four_relevant_items():
    #         unknown  seen     1st 2nd 3rd
    scores = [-np.inf, -np.inf, 9, 8, 7, 3, 2, 1]
    user = [2, 4, 6, 0, 3], [5, 4, 5, 4, 1], [1]
    critic = [2], [3], [1]
    categories = np.array([-1, 0, 0, 1, 2, 0, 0, 0])
    metrics = measure([scores] * 2, [user, critic], Rules(3, 4, 3, 2, 8, categories))
    expected = {
        "precision": 0.6667,
        "recall": 0.5,
        "ndcg": 0.7039,
        "hit_rate": 1,
        "auc": (3 + 2 + 1 + 0) / 12,
        "half_life": 2 + 1 / 4 + 2 / 16,
        "half_life_share": 2.375 / (2 + 2 / 2 + 1 / 4 + 1 / 8),
        "novelty": 2,
        "coverage": 3 / 8,
        "users": 1,
        "users_left_out": 1,
    }
    assert {name: metrics[name] for name in expected} == pytest.approx(expected, abs=1e-4)
    assert [dict(metrics["roc"])[rate] for rate in (0, 0.4, 0.7, 1)] == [0.25, 0.5, 0.75, 1]


@given(st.integers(0, 1000))
def test_auc_agrees_with_scikit_learn_under_ties_and_unknown_items(seed):
    random = np.random.default_rng(seed)
    scores = np.append([-np.inf, -np.inf], random.integers(0, 5, 20))
    items = np.append(random.permutation(20)[:4] + 2, [0, 0])
    ratings = np.append(5, random.integers(1, 6, 5))
    auc = measure([scores], [(items, ratings, [1])], Rules(5, 4, 3, 5, catalogue=24))["auc"]
    relevant = np.zeros(23)
    relevant[np.append(items[:4] - 2, [20, 21])] = ratings >= 4
    assert auc == pytest.approx(roc_auc_score(relevant, np.append(scores[2:], [-1] * 3)))


def test_evaluate_measures_the_lists_that_recommend_gives(stocked, reviews, tmp_path, capsys):
    result = lgfr.recommend(workspace=stocked, unseen_in="train")
    lists = pd.DataFrame(result["recommendations"])
    liked = reviews.query("split == 'test' and rating >= 4")
    # Every third item of the lists was clicked, and none of the others that were shown.
    log = pd.concat(
        [
            lists.assign(Clicked=lists.index % 3 == 0),
            reviews.query("split == 'train'").assign(Clicked="no"),
        ]
    )
    log[["user_id", "item_id", "Clicked"]].to_csv(tmp_path / "log.csv", index=False)
    items = reviews.item_id.unique()
    pd.DataFrame({"asin": items, "genre": items}).to_csv(tmp_path / "items.csv", index=False)

    result = lgfr.evaluate(
        workspace=stocked,
        model="lgfr-rec",
        clicks=tmp_path / "log.csv",
        items=tmp_path / "items.csv",
    )
    ranking, users = result["ranking"], liked.user_id.nunique()
    assert ranking["model"]["precision"] == pytest.approx(len(lists.merge(liked)) / users / 10)
    assert ranking["model"]["users_left_out"] == reviews.user_id.nunique() - users
    assert ranking["model"]["novelty"] == 10
    assert ranking["model"]["click_through_rate"] == pytest.approx(1 / 3, abs=1e-3)
    assert (ranking["model"]["shown"], ranking["log"]["shown"]) == (len(lists), len(log))

    train = reviews.query("split == 'train'")
    counts = train.groupby("item_id").size().sort_values(ascending=False, kind="stable")
    hits = sum(
        mine.item_id.isin(counts.drop(train.item_id[train.user_id == user]).index[:10]).sum()
        for user, mine in liked.groupby("user_id")
    )
    assert ranking["popularity"]["precision"] == pytest.approx(hits / users / 10)
    show("evaluate", result)
    assert "lgfr-rec  popularity" in capsys.readouterr().out


def test_a_model_that_reads_the_review_refuses_to_be_ranked(stocked):
    with pytest.raises(lgfr.LgfrError, match="cannot rank.*lgfr-rec"):
        lgfr.evaluate(workspace=stocked, clicks="log.csv")
