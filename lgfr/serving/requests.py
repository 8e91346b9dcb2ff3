"""A request to the MLflow model, checked and turned into Arrow columns."""

import os
from collections.abc import Iterable
from typing import Any

import msgspec
import pandas as pd
import pyarrow as pa

from lgfr.errors import LgfrError

MOST_ROWS = 1000
MOST_CHARACTERS = 1_000_000
MOST_LISTED = 100_000


class _Review(msgspec.Struct, forbid_unknown_fields=True):
    text: str | None = None
    user_id: str | int | None = None
    item_id: str | int | None = None
    rating: float | None = None


class Request:
    """The limits protect a server; a notebook or a Spark job may send any amount."""

    def __init__(self, rows: pd.DataFrame) -> None:
        self.is_served = "__pyfunc_model_path__" in os.environ  # set by MLflow's server
        self.size = len(rows)
        self.limit(self.size, MOST_ROWS, "rows")
        names = [name for name in ("user_id", "item_id", "text") if name in rows]
        self.columns = {name: _texts(rows[name], name) for name in names}
        self.reviews = _supplied(rows) if "reviews" in rows else None
        parts = [self.columns, self.reviews or {}]
        self.limit(self.size + len(parts[1].get("text", ())), MOST_ROWS, "rows and reviews")
        size = sum(column.buffers()[-1].size for part in parts for column in part.values())
        self.limit(size, MOST_CHARACTERS, "bytes of text")

    def limit(self, amount: int, most: int, what: str) -> None:
        if self.is_served and amount > most:
            raise LgfrError(
                f"The request has {amount:,} {what}, and the limit is {most:,}. Send smaller "
                "requests, or use `lgfr predict` or `lgfr recommend`."
            )


def _supplied(rows: pd.DataFrame) -> dict[str, pa.Array] | None:
    """All rows' reviews. One that names no user is by its row's, unless it is of its row's item."""
    reviews: list[dict[str, Any]] = []
    for row in rows[rows["reviews"].notna()].to_dict("records"):
        given = row["reviews"].tolist() if hasattr(row["reviews"], "tolist") else row["reviews"]
        try:
            checked = msgspec.convert(given, list[_Review], strict=False)
        except msgspec.ValidationError as error:
            raise LgfrError(
                f"reviews must be a list of {{user_id, item_id, rating, text}}: {error}."
            ) from None
        for review in checked:
            theirs, own = _texts([review.item_id, row.get("item_id")], "item_id").to_pylist()
            if review.user_id is None and (theirs is None or theirs != own):
                review.user_id = row["user_id"]
            reviews.append(msgspec.structs.asdict(review))
    if not reviews:
        return None
    return {name: _texts([r[name] for r in reviews], name) for name in _Review.__struct_fields__}


def _texts(values: Iterable[Any], column: str) -> pa.Array:
    """JSON has ids as numbers too, and beside a missing one pandas turns 7 into 7.0."""
    texts = []
    for value in values:
        if not pd.api.types.is_scalar(value):
            raise LgfrError(f"{column} must be text or a number, not a {type(value).__name__}.")
        if isinstance(value, float) and abs(value) >= 2**53:
            raise LgfrError(f"{column} has a number too large to be exact. Send it as text.")
        whole = isinstance(value, float) and value.is_integer()
        texts.append(None if pd.isna(value) else str(int(value) if whole else value))
    try:
        return pa.array(texts, pa.string())
    except UnicodeError:
        raise LgfrError(f"{column} has half of a surrogate pair. Send whole characters.") from None
