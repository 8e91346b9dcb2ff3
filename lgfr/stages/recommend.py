"""The best unseen items for one user or for all. Spark does the lists that are too long to hold."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from upath import UPath

from lgfr import spark
from lgfr.console import progress
from lgfr.data.metadata import item_facts
from lgfr.data.output import Output
from lgfr.data.values import parse_ids
from lgfr.errors import LgfrError
from lgfr.serving.recommender import RECOMMENDATIONS, Recommender
from lgfr.serving.registered import Registered
from lgfr.serving.scorer import Scorer
from lgfr.settings import RecommendSettings
from lgfr.workspace import Workspace

MOST_ROWS_SHOWN = 100_000
_ROWS_AT_ONCE = 100_000


def recommend(workspace: Workspace, values: dict[str, Any]) -> dict[str, Any]:
    settings = RecommendSettings.of(values)
    output = Output.at(settings.output) if settings.output else None
    model = Registered(workspace, settings.model)
    model.require_ranking()
    supplied = model.supplied_reviews(values)
    scorer = model.scorer.knowing(supplied)
    lists = _Lists(settings, item_facts(values, "title", scorer.items.all_names()))
    users = (
        scorer.users.all_names() if settings.user is None else parse_ids(pa.array([settings.user]))
    )
    result = model.result() | {"users": len(users), "output": output and str(output.path)}

    if len(users) * settings.top <= MOST_ROWS_SHOWN:
        rows = lists.of(users, scorer)
        if output:
            with output.draft() as draft:
                output.publish(draft, output.write_part(draft, [rows]), rows.schema)
        return result | {"rows": len(rows), "recommendations": rows.to_pylist()}
    if output is None:
        raise LgfrError(
            f"{settings.top} items for each of {len(users):,} users are too many to print. "
            "Give --output a path, or --user an id."
        )
    with output.draft() as draft:
        folder = spark.reachable(model.folder, draft)
        count = _on_spark(
            lists, len(users), lambda: Scorer.shared(folder).knowing(supplied), output, draft
        )
    return result | {"rows": count}


@dataclass(frozen=True)
class _Lists:
    settings: RecommendSettings
    titles: pa.Array | None

    @property
    def schema(self) -> pa.Schema:
        title = [] if self.titles is None else [pa.field("title", pa.string())]
        return pa.schema([*RECOMMENDATIONS, *title])

    def of(self, users: pa.Array, scorer: Scorer) -> pa.Table:
        rows = Recommender(scorer, self.settings.unseen_in).recommend(users, self.settings.top)
        if self.titles is None:
            return rows
        items = scorer.items.numbers(rows["item_id"].combine_chunks())
        return rows.append_column("title", self.titles.take(items - 1))


def _on_spark(
    lists: _Lists, users: int, load: Callable[[], Scorer], output: Output, draft: UPath
) -> int:
    """Each task takes a range of the model's users. Returns the number of rows written."""
    session = spark.session()
    done = session.sparkContext.accumulator(0)

    def write(bounds: tuple[int, int]) -> tuple[list[UPath], int]:
        scorer, sizes = load(), []

        def tables() -> Iterator[pa.Table]:
            step = math.ceil(_ROWS_AT_ONCE / lists.settings.top)
            for start in range(*bounds, step):
                numbers = np.arange(start, min(start + step, bounds[1])) + 1
                sizes.append(len(rows := lists.of(scorer.users.names_of(numbers), scorer)))
                yield rows

        parts = output.write_part(draft, tables())
        done.add(bounds[1] - bounds[0])
        return parts, sum(sizes)

    tasks = spark.task_slots(session) * spark.TASKS_PER_SLOT
    ranges = [(users * task // tasks, users * (task + 1) // tasks) for task in range(tasks)]
    with progress("Recommending", lambda: (min(done.value, users), users)):
        written = session.sparkContext.parallelize(ranges, tasks).map(write).collect()
    output.publish(draft, [part for parts, _ in written for part in parts], lists.schema)
    return sum(count for _, count in written)
