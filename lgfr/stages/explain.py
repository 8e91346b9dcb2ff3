"""Say why a review got its rating, or an item its rank."""

from functools import partial
from typing import Any

import pyarrow as pa
from pyspark.sql import functions as F

from lgfr.data.metadata import item_facts
from lgfr.data.output import new_path
from lgfr.errors import LgfrError
from lgfr.explanation.display import as_page
from lgfr.explanation.recommendation import explain_recommendation
from lgfr.explanation.review import explain_review
from lgfr.features.index import UNKNOWN
from lgfr.models.registry import RECOMMENDER
from lgfr.serving.registered import Registered
from lgfr.settings import ExplainSettings, ModelChoice
from lgfr.spark import session
from lgfr.workspace import Workspace, write_atomically

_MOST_REVIEWS = 500  # of the user's and of the item's, newest first


def explain(workspace: Workspace, values: dict[str, Any]) -> dict[str, Any]:
    settings = ExplainSettings.of(values)
    user, item, text = settings.user.strip(), settings.item.strip(), settings.text
    if not (user and item):
        raise LgfrError("Say which pair to explain, with --user ID and --item ID.")
    page = new_path(settings.output) if settings.output else None
    model = Registered(workspace, settings.model) if settings.model else None
    if text is None and (model is None or model.reads == "review"):
        text = _stored_review(workspace, user, item)
    model = model or Registered(workspace, RECOMMENDER if text is None else ModelChoice().model)
    scorer, reads_review = model.scorer, model.reads == "review"
    if reads_review and text is None:
        raise LgfrError(
            f"{model.uri} explains a review, and {workspace} has none by {user} of {item}. "
            f"Give one with --text, or explain a recommendation with --model {RECOMMENDER}."
        )
    if text is not None and not reads_review:
        raise LgfrError(f"{model.uri} does not read the review. Drop --text, or use --model lgfr.")

    given = {
        "user_id": pa.array([user]),
        "item_id": pa.array([item]),
        "text": pa.array([text or ""]),
    }
    # A stored text is clean already, and cleaning it again could decode its entities twice.
    rows = pa.RecordBatch.from_pydict(given) if settings.text is None else scorer.cleaned(given)
    ids = scorer.batch(rows, scorer.blueprint.ids)
    result = model.result() | {"user_id": user, "item_id": item}
    result |= {f"unknown_{party}": bool(ids[party][0] == UNKNOWN) for party in ids}
    if reads_review:
        result |= explain_review(scorer, rows)
    elif result["unknown_item"]:
        raise LgfrError(f"{model.uri} was trained on no review of the item {item}. Check --item.")
    else:
        titles = item_facts(values, "title", scorer.items.all_names())
        reviews = partial(_training_reviews, workspace, model, user, item)
        result |= explain_recommendation(scorer, rows, reviews, titles)
    if page:
        write_atomically(page, as_page(result).encode())
    return result | {"output": page and str(page)}


def _stored_review(workspace: Workspace, user: str, item: str) -> str | None:
    reviews = workspace.snapshot().read(session())
    found = reviews.where((F.col("user_id") == user) & (F.col("item_id") == item)).first()
    return found["text"] if found else None


def _training_reviews(workspace: Workspace, model: Registered, user: str, item: str) -> pa.Table:
    reviews = workspace.snapshot(model.version.tags["snapshot"]).read(session())
    if "refit_of" not in model.version.tags:
        reviews = reviews.where("split = 'train'")
    newest_first = F.desc("timestamp"), "user_id", "item_id"
    by_user, of_item = (
        reviews.where(F.col(column) == name).orderBy(*newest_first).limit(_MOST_REVIEWS)
        for column, name in (("user_id", user), ("item_id", item))
    )
    return by_user.union(of_item).select("user_id", "item_id", "text").toArrow()
