"""What holds for every model in the registry."""

import shutil

import numpy as np
import pandas as pd
import pytest
from pyspark.sql import functions as F

import lgfr
from lgfr.models.registry import MODELS
from lgfr.serving.pyfunc import _load_pyfunc, data_folder
from lgfr.workspace import Workspace
from tests.helpers import largest_difference, model_folder, read_table, train_here

pytestmark = pytest.mark.parametrize("entry", MODELS, ids=lambda entry: entry.name, scope="module")


@pytest.fixture(scope="module")
def values(entry, quick):
    own = {name for group in entry.load().settings_groups for name in group.__struct_fields__}
    return {name: value for name, value in quick.items() if name in own} | {"model": entry.name}


@pytest.fixture(scope="module")
def trained(finished, values, tmp_path_factory):
    folder = tmp_path_factory.mktemp("contract") / "workspace"
    shutil.copytree(finished[0], folder, ignore=shutil.ignore_patterns("mlflow.db*", "mlartifacts"))
    lgfr.embed(workspace=folder, **values)
    result, weights = train_here(folder, **values)
    return folder, result, weights, _load_pyfunc(str(data_folder(model_folder(folder, result))))


def test_beats_the_training_mean(trained):
    folder, result, _, _ = trained
    reviews = pd.DataFrame(read_table(folder / "reviews")).groupby("split").rating
    errors = reviews.get_group("test") - reviews.get_group("train").mean()
    assert result["metrics"]["test"]["rmse"] < np.sqrt((errors**2).mean())


def test_the_saved_model_repeats_the_reported_errors_in_any_batch(trained):
    folder, result, _, model = trained
    test = pd.DataFrame(read_table(folder / "reviews")).query("split == 'test'")
    rows = test[["user_id", "item_id", "text"]]
    predicted = model.predict(rows).prediction
    errors = predicted - test.rating
    measured = {"rmse": np.sqrt((errors**2).mean()), "mae": errors.abs().mean(), "rows": len(test)}
    assert measured == pytest.approx(result["metrics"]["test"], abs=2e-3)
    assert model.predict(rows[:1]).prediction.item() == pytest.approx(predicted.iloc[0], abs=0.02)


def test_unknown_ids_and_empty_text_are_scored_and_flagged(entry, trained):
    folder, _, _, model = trained
    known = next(row for row in read_table(folder / "reviews") if row["split"] == "train")
    user, item = known["user_id"], known["item_id"]
    rows = [(user, item, "Good"), ("new", item, "Good"), (user, None, "Good"), (user, item, None)]
    scores = model.predict(pd.DataFrame(rows, columns=["user_id", "item_id", "text"]))
    assert scores.prediction.between(1, 5).all()
    assert scores.unknown_user.tolist() == [False, True, False, False]
    assert scores.unknown_item.tolist() == [False, False, True, False]
    assert scores.empty_text.tolist() == [False, False, False, entry.reads == "review"]


def test_no_rows_give_no_scores(trained):
    assert trained[3].predict(pd.DataFrame(columns=["user_id", "item_id", "text"])).empty


def test_rewriting_test_rows_changes_no_weight_and_no_list(
    spark, entry, trained, values, workspace
):
    table = Workspace(workspace).reviews
    is_test = F.col("split") == "test"
    rewritten = table.read(spark).withColumns(
        {
            "rating": F.when(is_test, 6 - F.col("rating")).otherwise(F.col("rating")),
            "text": F.when(is_test, F.concat(F.lit("leaked words "), "item_id")).otherwise(
                F.col("text")
            ),
        }
    )
    rewritten.write.save(str(table.folder), format="delta", mode="overwrite")
    lgfr.embed(workspace=workspace, **values)
    result, weights = train_here(workspace, **values)
    _, before, weights_before, _ = trained
    assert result["metrics"]["test"]["rmse"] > before["metrics"]["test"]["rmse"] + 0.5
    assert largest_difference(weights, weights_before) < 1e-5
    if entry.reads != "review":
        lists = [
            pd.DataFrame(
                lgfr.recommend(workspace=w, model=entry.name, unseen_in="train")["recommendations"]
            )
            for w in (workspace, trained[0])
        ]
        pd.testing.assert_frame_equal(*lists, atol=1e-4)


def test_blocked_top_n_equals_brute_force(entry, trained, monkeypatch):
    folder, _, _, model = trained
    if entry.reads == "review":
        with pytest.raises(lgfr.LgfrError, match="cannot rank.*lgfr-rec"):
            lgfr.recommend(workspace=folder, model=entry.name)
        return
    monkeypatch.setattr("lgfr.top_n._SCORES_AT_ONCE", 2000)
    reviews, scorer = pd.DataFrame(read_table(folder / "reviews")), model.scorer
    scores = scorer.model.scores(np.arange(len(scorer.users)))[1:, 1:]
    pairs = pd.DataFrame(scores, scorer.users.names, scorer.items.names).stack()
    pairs = pairs.rename_axis(["user_id", "item_id"]).reset_index(name="score")
    for unseen_in, seen in [("all", reviews), ("train", reviews.query("split == 'train'"))]:
        unseen = pairs.merge(seen, how="left").query("split.isna()")
        expected = unseen.sort_values(
            ["user_id", "score", "item_id"], ascending=[True, False, True]
        )
        expected = expected.groupby("user_id").head(7)
        result = lgfr.recommend(workspace=folder, model=entry.name, top=7, unseen_in=unseen_in)
        listed = pd.DataFrame(result["recommendations"])
        assert listed.item_id.tolist() == expected.item_id.tolist()
        assert listed.score.tolist() == pytest.approx(expected.score.tolist(), abs=1e-4)
        assert listed["rank"].tolist() == list(range(1, 8)) * reviews.user_id.nunique()
