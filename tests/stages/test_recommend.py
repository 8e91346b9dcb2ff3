import json

import pandas as pd
import pytest

import lgfr
from lgfr.presentation import show
from tests.helpers import execute, read_table


def test_spark_writes_the_lists_that_one_process_gives(stocked, tmp_path, monkeypatch):
    job = execute("spark-submit", "jobs/recommend.py", "--workspace", stocked, "--json")
    expected = pd.DataFrame(json.loads(job.stdout)["recommendations"])
    monkeypatch.setattr("lgfr.stages.recommend.MOST_ROWS_SHOWN", 10)
    result = lgfr.recommend(workspace=stocked, output=tmp_path / "lists")
    assert result["rows"] == len(expected)
    written = pd.DataFrame(read_table(tmp_path / "lists")).sort_values(
        ["user_id", "rank"], ignore_index=True
    )
    pd.testing.assert_frame_equal(written, expected, atol=1e-4)
    with pytest.raises(lgfr.LgfrError, match="too many to print.*--output"):
        lgfr.recommend(workspace=stocked)


def test_a_stranger_gets_popular_items_with_titles_and_a_flag(stocked, reviews, tmp_path, capsys):
    counts = reviews.query("split == 'train'").groupby("item_id").size()
    first, second = counts.sort_values(ascending=False, kind="stable").index[:2]
    (tmp_path / "meta.json").write_text(str({"asin": first, "title": "R&amp;B \x1b[2J[red]"}))
    result = lgfr.recommend(workspace=stocked, user=7, top=2, items=tmp_path / "meta.json")
    listed = [
        (r["user_id"], r["item_id"], r["title"], r["unknown_user"])
        for r in result["recommendations"]
    ]
    assert listed == [("7", first, "R&B \x1b[2J[red]", True), ("7", second, None, True)]
    show("recommend", result)
    shown = capsys.readouterr().out
    assert "unknown" in shown and "[red]" in shown and "\x1b" not in shown


def test_a_file_of_reviews_gives_a_new_user_a_profile(stocked, reviews, tmp_path):
    own = reviews[reviews.user_id == reviews.user_id[0]].assign(user_id="new")
    own.drop(columns="rating").to_csv(tmp_path / "new.csv")
    settings = {"workspace": stocked, "user": "new", "reviews": tmp_path / "new.csv"}
    listed = pd.DataFrame(lgfr.recommend(**settings)["recommendations"])
    assert len(listed) == 10 and not listed.unknown_user.any()
    assert not listed.item_id.isin(own.item_id).any()
    with pytest.raises(lgfr.LgfrError, match="bias builds no profiles"):
        lgfr.recommend(**settings, model="bias")
