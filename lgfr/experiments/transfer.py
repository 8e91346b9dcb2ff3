"""A model from another workspace, scored on this one's test rows."""

import uuid

import numpy as np
from pyspark.sql import functions as F

from lgfr.errors import LgfrError
from lgfr.evaluation.scoring import score
from lgfr.experiments import statistics
from lgfr.experiments.comparison import Contest
from lgfr.experiments.tables import Table
from lgfr.features.vectors import Vectors
from lgfr.models import registry
from lgfr.serving.registered import Registered
from lgfr.settings import TransferSettings
from lgfr.spark import reachable, session
from lgfr.training.export import reviews_with_features, row_key
from lgfr.workspace import Workspace


def transfer(contest: Contest) -> list[Table]:
    """Beside it stand the same model trained here, and `bias`, on the same rows."""
    settings, here = TransferSettings.of(contest.values), contest.workspace
    if not settings.source:
        raise LgfrError("Say whose model to transfer, with --source WORKSPACE.")
    source = Workspace(settings.source)
    model, snapshot = Registered(source, settings.source_model), here.snapshot()
    blueprint = model.blueprint
    # Validation rows chose its epoch, so they count as seen too.
    seen = source.snapshot(blueprint.snapshot).read(session())
    seen = seen if "refit_of" in model.version.tags else seen.where("split != 'test'")
    stored = [
        f.fitted(here, snapshot) for f in blueprint.scoring_features if isinstance(f, Vectors)
    ]
    rows = reviews_with_features(here, snapshot, stored).where("split = 'test'")
    rows = rows.join(seen, ["user_id", "item_id"], "left_anti")
    rows = rows.join(seen.where(F.col("text") != ""), "text", "left_anti")
    with here.scratch(f"transfer-{uuid.uuid4().hex}") as scratch:
        scored = score(rows, blueprint, reachable(model.folder, scratch))
        scored = scored.select(row_key().alias("row"), "prediction", "unknown_user", "unknown_item")
        scored = contest.rows.reset_index().merge(scored.toArrow().to_pandas(), on="row")
    if not len(scored):
        raise LgfrError(f"{model.uri} was trained on every test review of {here}. None is left.")
    scale = snapshot.preprocessing()["summary"]["rating_scale"]
    predicted = np.interp(scored["prediction"], blueprint.scale, scale)
    own = {name: value for name, value in blueprint.values.items() if name != "blended"}
    natives = {name: {"model": name} for name in (registry.BASELINE, blueprint.name)}
    natives[blueprint.name] |= own
    entrants = [
        (
            f"{model.uri} of {source.root.name}",
            model.reads,
            (predicted - scored["rating"].to_numpy())[None],
        )
    ]
    entrants += [
        (f"{e.label}, trained here", e.reads, e.errors[:, scored["index"]])
        for e in contest.enter(natives).values()
    ]
    scores = statistics.scores([errors for *_, errors in entrants], scored["user"].to_numpy())
    table = [
        [label, reads, s.rmse, s.rmse_interval, s.mae, s.mae_interval]
        for (label, reads, _), s in zip(entrants, scores, strict=True)
    ]
    known = (
        f"{1 - scored[f'unknown_{party}'].mean():.0%} of their {party}s"
        for party in ("user", "item")
    )
    note = (
        f"{len(scored):,} test reviews, without {len(contest.rows) - len(scored):,} whose pair or "
        f"text the model had seen. It knows {' and '.join(known)}. Its ratings are stretched "
        "linearly to this workspace's scale."
    )
    return [
        Table("Transfer", ["Model", "Reads", "RMSE", "RMSE 95%", "MAE", "MAE 95%"], table, note)
    ]
