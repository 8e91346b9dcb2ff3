"""A Delta table, whose commits carry a record of how they were made."""

import json
import time
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

import msgspec
from upath import UPath

if TYPE_CHECKING:
    import pyarrow as pa
    from pyspark.sql import DataFrame, SparkSession

# Models are evaluated on the version that they saw, so neither the log's expiry nor a routine
# VACUUM may remove old versions.
_PROPERTIES = {
    "delta.enableExpiredLogCleanup": "false",
    "delta.deletedFileRetentionDuration": "interval 36500 days",
    "delta.logRetentionDuration": "interval 36500 days",
    "delta.dataSkippingNumIndexedCols": "0",
}
_RECORD_KEY = "lgfr"


@dataclass(frozen=True)
class Table:
    folder: UPath

    def version(self) -> int | None:
        """The latest version, or None if nothing was ever committed. Needs no Spark."""
        log = self.folder / "_delta_log"
        names = [path.stem for path in log.glob("*.json")] if log.exists() else []
        return max((int(name) for name in names if name.isdigit()), default=None)

    def id(self) -> str:
        return self._action(0, "metaData")["id"]

    def record(self, version: int | None = None) -> dict[str, Any] | None:
        """What lgfr noted with a commit (default: the latest); None if it was not lgfr's."""
        version = self.version() if version is None else version
        if version is None:
            return None
        note = self._action(version, "commitInfo").get("userMetadata") or ""
        return json.loads(note)[_RECORD_KEY] if note.startswith(f'{{"{_RECORD_KEY}"') else None

    def read(self, spark: SparkSession, version: int | None = None) -> DataFrame:
        reader = spark.read.format("delta")
        if version is not None and version != self.version():
            reader = reader.option("versionAsOf", version)
        return reader.load(str(self.folder))

    def append(self, rows: DataFrame, record: Any, partition_by: str) -> None:
        rows.write.options(**_PROPERTIES, userMetadata=_note(record)).save(
            str(self.folder), format="delta", mode="append", partitionBy=partition_by
        )

    def adopt(
        self,
        spark: SparkSession,
        files: dict[str, int],
        schema: pa.Schema,
        record: Any,
        keep_history: bool = True,
    ) -> None:
        """Make the table consist of Parquet `files` (name: size) that lie in its folder already.

        Delta has no public call for this. Going through its transaction directly spares every
        row a trip through the JVM, and lets the caller inspect files before anyone sees them.
        """
        from pyspark.sql.pandas.types import from_arrow_schema

        jvm: Any = spark._jvm
        delta = jvm.org.apache.spark.sql.delta
        transaction = delta.DeltaLog.forTable(spark._jsparkSession, str(self.folder))
        transaction = transaction.startTransaction()
        now = int(time.time() * 1000)
        actions: list[dict[str, Any]] = []
        present: set[str] = set()
        if transaction.readVersion() < 0:
            metadata = {
                "schemaString": from_arrow_schema(schema).json(),
                "configuration": _PROPERTIES if keep_history else {},
            }
            defaults = json.loads(transaction.metadata().json())["metaData"]
            transaction.updateMetadata(
                delta.actions.Action.fromJson(json.dumps({"metaData": defaults | metadata})), False
            )
        else:
            listed = jvm.scala.jdk.javaapi.CollectionConverters.asJava(transaction.filterFiles())
            present = {file.path() for file in listed}
        wanted = {quote(name): size for name, size in files.items()}
        for path in present - wanted.keys():
            actions.append({"remove": {"path": path, "deletionTimestamp": now, "dataChange": True}})
        for path in wanted.keys() - present:
            file = {"path": path, "size": wanted[path], "modificationTime": now}
            actions.append({"add": file | {"partitionValues": {}, "dataChange": True}})
        nothing = jvm.scala.Option.empty()
        note = jvm.scala.Some(_note(record))
        transaction.commit(
            jvm.PythonUtils.toSeq([delta.actions.Action.fromJson(json.dumps(a)) for a in actions]),
            delta.DeltaOperations.Write(
                jvm.org.apache.spark.sql.SaveMode.Overwrite, nothing, nothing, note, *[nothing] * 5
            ),
        )

    def _action(self, version: int, kind: str) -> dict[str, Any]:
        with (self.folder / "_delta_log" / f"{version:020}.json").open("rb") as commit:
            return next((action[kind] for action in map(json.loads, commit) if kind in action), {})


def _note(record: Any) -> str:
    return msgspec.json.encode({_RECORD_KEY: record}).decode()
