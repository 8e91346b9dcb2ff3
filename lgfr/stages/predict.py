"""Score every row of files or tables on Spark, and keep each row's own columns."""

import math
import os
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from pyspark import Accumulator
from upath import UPath

from lgfr import spark
from lgfr.console import note, progress
from lgfr.data.columns import PAIRS, UNRATED_REVIEWS, unique_names
from lgfr.data.output import Output
from lgfr.data.sources import find_sources, show_sources
from lgfr.data.staging import Piece, conform, stage
from lgfr.data.values import on_scale, parse_numbers
from lgfr.errors import LgfrError
from lgfr.serving.registered import Registered
from lgfr.serving.scorer import SCORES, Scorer, scores_of
from lgfr.settings import FileSettings, PredictSettings
from lgfr.workspace import Workspace

_ROWS_PER_TASK = {"review": (48, 20_000), "other": (50_000, 1_000_000)}  # fewest and most
_FLAGS = SCORES.names[1:]


def predict(
    inputs: Sequence[str | os.PathLike[str]], workspace: Workspace, values: dict[str, Any]
) -> dict[str, Any]:
    settings = PredictSettings.of(values)
    if not settings.output:
        raise LgfrError("Say where the scored rows go, such as --output scored.csv.")
    output, model = Output.at(settings.output), Registered(workspace, settings.model)
    reads_review = model.reads == "review"
    sources = find_sources(
        inputs, FileSettings.of(values), UNRATED_REVIEWS if reads_review else PAIRS
    )
    show_sources(sources)
    supplied, session = model.supplied_reviews(values), spark.session()
    with output.draft() as draft:
        pieces, own = stage(session, sources, draft / "input")
        total = sum(piece.rows for piece in pieces)
        scoring = _Scoring(
            spark.reachable(model.folder, draft),
            supplied,
            own,
            scores_of(model.blueprint),
            any("rating" in source.columns for source in sources),
            output,
            draft,
            session.sparkContext.accumulator(0),
        )
        note(f"Scoring {total:,} rows with {model.uri}")
        fewest, most = _ROWS_PER_TASK["review" if reads_review else "other"]
        size = min(
            most, max(fewest, math.ceil(total / spark.task_slots(session) / spark.TASKS_PER_SLOT))
        )
        pieces = [cut for piece in pieces for cut in piece.cut(size)]
        tasks = session.sparkContext.parallelize(pieces, math.ceil(total / size) or 1)
        with progress("Scoring", lambda: (min(scoring.done.value, total), total)):
            written = tasks.mapPartitions(scoring.run).collect()
        output.publish(draft, [part for parts, _ in written for part in parts], scoring.schema)
    counts = sum((counts for _, counts in written), Counter[str]())
    where = {"output": str(output.path), "format": output.format, "rows": total}
    return model.result() | where | {name: counts[name] for name in (*_FLAGS, "unreadable")}


@dataclass(frozen=True)
class _Scoring:
    """One task's work."""

    model_folder: UPath
    supplied: pa.RecordBatch | None
    own: pa.Schema
    scores: pa.Schema
    has_ratings: bool
    output: Output
    draft: UPath
    done: Accumulator[int]

    @property
    def added(self) -> pa.Schema:
        gap = pa.field("gap", pa.float64())
        return self.scores.insert(1, gap) if self.has_ratings else self.scores

    @property
    def schema(self) -> pa.Schema:
        """An input column that has one of our names gets the prefix `input_`."""
        names = [f"input_{n}" if n.lower() in self.added.names else n for n in self.own.names]
        return pa.schema(
            [*map(pa.Field.with_name, self.own, unique_names(names), strict=False), *self.added]
        )

    def run(self, pieces: Iterable[Piece]) -> Iterator[tuple[list[UPath], Counter[str]]]:
        spark.confine_task()
        scorer, counts = Scorer.shared(self.model_folder).knowing(self.supplied), Counter[str]()
        tables = (self._score(piece, scorer, counts) for piece in pieces)
        yield self.output.write_part(self.draft, tables), counts

    def _score(self, piece: Piece, scorer: Scorer, counts: Counter[str]) -> pa.Table:
        rows = piece.read()
        if piece.is_readable:
            used = set(piece.source.columns.values()) & set(rows.column_names)
            columns = piece.source.review_columns({n: rows[n].combine_chunks() for n in used})
            scores = scorer.score_raw(columns)
            ratings = parse_numbers(columns["rating"])
            gaps = ratings - scores["prediction"].to_numpy()
            off_scale = ~on_scale(ratings, scorer.blueprint.scale)
            scores = scores.append_column("gap", pa.array(gaps, mask=off_scale))
            counts.update({flag: pc.sum(scores[flag]).as_py() for flag in _FLAGS})
        else:
            scores = rows
            counts.update(unreadable=len(rows))
        self.done.add(len(rows))
        return pa.table(conform(rows, self.own) + conform(scores, self.added), schema=self.schema)
