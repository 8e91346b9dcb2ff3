"""A registered model, as the stages that use one find it."""

from functools import cached_property
from typing import Any

import pyarrow as pa
from upath import UPath

from lgfr.data.columns import UNRATED_REVIEWS
from lgfr.data.sources import find_sources, show_sources
from lgfr.data.values import as_text
from lgfr.errors import LgfrError
from lgfr.models import registry
from lgfr.models.blueprint import Blueprint
from lgfr.serving.pyfunc import data_folder
from lgfr.serving.scorer import MOST_SUPPLIED_REVIEWS, Scorer
from lgfr.settings import FileSettings, SuppliedSettings
from lgfr.training.tracking import Tracker, model_uri, reads_of
from lgfr.workspace import Workspace


class Registered:
    def __init__(self, workspace: Workspace, name_or_uri: str) -> None:
        self.tracker = Tracker(workspace, create=False)
        self.version = self.tracker.resolve(name_or_uri)
        self.uri, self.entry = model_uri(self.version), registry.find(self.version.tags["model"])
        self.reads = reads_of(self.version)

    @cached_property
    def folder(self) -> UPath:
        return data_folder(self.tracker.download(self.version))

    @cached_property
    def blueprint(self) -> Blueprint:
        return Blueprint.load(self.folder)

    @cached_property
    def scorer(self) -> Scorer:
        return Scorer(self.folder)

    def require_ranking(self) -> None:
        if self.reads == "review":
            raise LgfrError(
                f"{self.uri} reads the review that it rates, so it cannot rank unseen items. Use "
                f"{registry.RECOMMENDER}: `lgfr embed --model {registry.RECOMMENDER}`, then "
                f"`lgfr train --model {registry.RECOMMENDER}`."
            )

    def supplied_reviews(self, values: dict[str, Any]) -> pa.RecordBatch | None:
        """The file of --reviews, encoded for `Scorer.knowing`."""
        if not (file := SuppliedSettings.of(values).reviews):
            return None
        sources = find_sources([file], FileSettings.of(values), UNRATED_REVIEWS)
        show_sources(sources)
        blocks: list[pa.Table] = []
        for source, block in ((s, block) for s in sources for block in s.complete_blocks()):
            columns = source.review_columns(block.columns)
            blocks.append(pa.table({name: as_text(column) for name, column in columns.items()}))
            if sum(map(len, blocks)) > MOST_SUPPLIED_REVIEWS:
                break
        rows = pa.concat_tables(blocks)
        return self.scorer.encode_supplied({n: rows[n].combine_chunks() for n in rows.column_names})

    def result(self) -> dict[str, Any]:
        return {"model": self.entry.name, "model_uri": self.uri}
