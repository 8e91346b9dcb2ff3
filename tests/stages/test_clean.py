import pytest

import lgfr
from lgfr.workspace import Workspace
from tests.helpers import read_table


def test_frees_all_but_the_current_snapshot_and_those_of_any_registrys_models(
    workspace, review_file, tmp_path, monkeypatch
):
    def resplit(seed):
        return lgfr.preprocess(review_file, workspace=workspace, split_seed=seed)["snapshot"]

    with monkeypatch.context() as elsewhere:
        elsewhere.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{tmp_path}/other.db")
        foreign = lgfr.train(workspace=workspace, model="bias")["snapshot"]
    own = resplit(1)
    errors = lgfr.train(workspace=workspace, model="bias")["metrics"]["test"]
    resplit(2)
    current = resplit(3)
    (orphan := workspace / "raw/batch-killed/part-0-a.parquet").parent.mkdir()
    orphan.write_bytes(b"half")
    (notes := workspace / "reviews/notes.txt").write_text("mine")
    tables = {name: read_table(workspace / name) for name in ("raw", "reviews")}

    result = lgfr.clean(workspace=workspace)
    assert result["snapshots"] == [foreign, own, current] and result["freed_bytes"] > 0
    assert len(list(workspace.glob("reviews/batch-*"))) == 3
    assert notes.exists() and not orphan.exists() and not (workspace / "examples").exists()
    assert {name: read_table(workspace / name) for name in tables} == tables
    evaluated = lgfr.evaluate(workspace=workspace, model="bias", ranking=False)
    assert evaluated["metrics"]["test"]["rmse"] == pytest.approx(errors["rmse"])
    assert Workspace(workspace).features.read(lgfr.spark.session()).select("vector").collect()
    assert lgfr.clean(workspace=workspace)["freed_bytes"] == 0


def test_waits_for_other_jobs_and_they_for_it(workspace):
    with (
        Workspace(workspace).in_use(alone=False),
        pytest.raises(lgfr.LgfrError, match="Another job"),
    ):
        lgfr.clean(workspace=workspace)
    with Workspace(workspace).in_use(alone=True), pytest.raises(lgfr.LgfrError, match="lgfr clean"):
        lgfr.embed(workspace=workspace)
