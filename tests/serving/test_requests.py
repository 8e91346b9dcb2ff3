import pandas as pd
import pyarrow as pa
import pytest

from lgfr import LgfrError
from lgfr.serving.registered import Registered
from lgfr.serving.requests import Request
from lgfr.workspace import Workspace


@pytest.mark.parametrize("item", [7, 7.0, "7"])
def test_a_review_without_a_user_is_the_rows_users_unless_it_is_of_the_rows_item(item):
    reviews = [{"item_id": 7}, {"item_id": "8"}, {"text": "Fine"}]
    request = Request(pd.DataFrame([{"user_id": "u", "item_id": item, "reviews": reviews}]))
    assert request.reviews["user_id"].to_pylist() == [None, "u", "u"]


def test_a_supplied_rating_may_be_blank_but_not_a_word(stocked):
    scorer = Registered(Workspace(stocked), "lgfr-rec").scorer
    columns = {name: pa.array(["x", "y"]) for name in ("user_id", "item_id", "text")}
    assert len(scorer.encode_supplied(columns | {"rating": pa.array(["", "N/A"])})) == 2
    with pytest.raises(LgfrError, match="has the rating five"):
        scorer.encode_supplied(columns | {"rating": pa.array(["4", "five"])})
