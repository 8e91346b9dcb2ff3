"""An item's score for a user, and the earlier items and sentences that speak for it."""

from collections.abc import Callable, Iterable
from functools import cache
from typing import Any

import numpy as np
import pyarrow as pa

from lgfr.evaluation.ranking import place_of
from lgfr.explanation.sentences import sentences_of
from lgfr.features.index import UNKNOWN
from lgfr.models.base import Clue
from lgfr.models.fusion.lgfr_rec import LGFRRec
from lgfr.serving.recommender import Recommender
from lgfr.serving.scorer import Scorer

_MOST_SENTENCES, _MOST_CLUES = 3, 10


def explain_recommendation(
    scorer: Scorer, pair: pa.RecordBatch, fetch: Callable[[], pa.Table], titles: pa.Array | None
) -> dict[str, Any]:
    """`fetch` gives training reviews by the user or of the item, if the model quotes any."""
    reviews = cache(lambda: {(r["user_id"], r["item_id"]): r for r in fetch().to_pylist()})
    ids, model = scorer.batch(pair), scorer.model
    user, item = int(ids["user"][0]), int(ids["item"][0])
    scores = Recommender(scorer).scores(ids["user"])[0]
    rank = 1 + sum(place_of(scores, item)[:2])
    popularity = {"popularity": scorer.history.popularity[item]}
    parts = popularity if user == UNKNOWN else model.score_parts(user, item)

    def named(number: int) -> dict[str, Any]:
        title = None if titles is None else titles[number - 1].as_py()
        return {"item_id": scorer.items.names[number - 1], "title": title}

    result = named(item) | {
        "kind": "recommendation",
        "prediction": scorer.score(pair)["prediction"][0].as_py(),
        "score": float(sum(parts.values())),
        "rank": int(rank) if np.isfinite(scores[item]) else None,  # None: reviewed already
        "parts": {name: float(amount) for name, amount in parts.items()},
    }
    if user != UNKNOWN and isinstance(model, LGFRRec):
        earlier = sorted(model.earlier_items(user, item).items(), key=lambda entry: -entry[1])
        result["earlier_items"] = [named(number) | {"amount": amount} for number, amount in earlier]
        result["sentences"] = _supporting_sentences(scorer, model, user, item, reviews().values())

    def described(clue: Clue) -> dict[str, Any]:
        entry = {"text": clue.text, "amount": float(clue.amount)}
        if clue.user != UNKNOWN and clue.item != UNKNOWN:
            entry |= {"user_id": scorer.users.names[clue.user - 1]} | named(clue.item)
            entry["review"] = reviews().get((entry["user_id"], entry["item_id"]), {}).get("text")
        return entry

    evidence = {} if user == UNKNOWN else model.evidence(user, item)
    result["evidence"] = {
        heading: [described(c) for c in sorted(clues, key=lambda c: -abs(c.amount))[:_MOST_CLUES]]
        for heading, clues in evidence.items()
    }
    return result


def _supporting_sentences(
    scorer: Scorer, model: LGFRRec, user: int, item: int, reviews: Iterable[dict[str, Any]]
) -> list[dict[str, Any]]:
    """The user's sentences that best match the item's words, and its that best match the user's."""
    rows = [row | {"text": s} for row in reviews for s in sentences_of(row["text"])]
    if not rows:
        return []
    features = [*scorer.blueprint.ids, model.data.features["words"]]
    batch = scorer.batch(pa.RecordBatch.from_pylist(rows), features)
    by_user, of_item = batch["user"] == user, batch["item"] == item
    with_item, with_user = model.word_matches(batch["words"], user, item)
    chosen = []
    for source, amounts in (
        ("user", with_item * (by_user & ~of_item)),
        ("item", with_user * (of_item & ~by_user)),
    ):
        best = np.argsort(-amounts, kind="stable")[:_MOST_SENTENCES]
        chosen += [
            rows[n] | {"source": source, "amount": float(amounts[n])}
            for n in best
            if amounts[n] > 0
        ]
    return chosen
