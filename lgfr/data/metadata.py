"""Items' titles and categories, from a file in any format that reviews may have."""

from typing import Any

import msgspec
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from lgfr.data.cleaning import clean_text
from lgfr.data.columns import METADATA
from lgfr.data.output import as_plain_text
from lgfr.data.sources import find_sources, show_sources
from lgfr.data.values import parse_ids
from lgfr.errors import LgfrError
from lgfr.settings import FileSettings, MetadataSettings


def item_facts(values: dict[str, Any], role: str, items: pa.Array) -> pa.Array | None:
    """The `role` ("title" or "category") of each of `items`, or None without --items."""
    settings = MetadataSettings.of(values)
    if not settings.items:
        return None
    reading = msgspec.structs.replace(FileSettings.of(values), columns=settings.item_columns)
    layout = METADATA._replace(required=("item", role), optional=())
    sources = find_sources([settings.items], reading, layout)
    show_sources(sources)
    found: dict[str, str] = {}
    for source in sources:
        for block in source.complete_blocks():
            ids = parse_ids(source.role("item", block.columns))
            wanted = pc.is_in(ids, items)
            facts = as_plain_text(pa.chunked_array([source.role(role, block.columns)]))
            facts = clean_text(facts.filter(wanted).combine_chunks())
            found |= zip(ids.filter(wanted).to_pylist(), facts.to_pylist(), strict=True)
    if not found:
        raise LgfrError(
            f"{settings.items} has none of the model's items, such as {items[0]}. "
            "Check --items and --item-columns item=NAME."
        )
    return pa.array(pd.Series(found).reindex(items.to_pylist()), pa.string(), from_pandas=True)
