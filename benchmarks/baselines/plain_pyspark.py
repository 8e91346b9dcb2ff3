"""Preprocessing as a competent PySpark user writes it: INPUT OUTPUT [floor].

With `floor`, it only parses and writes.
"""

import sys

from pyspark.sql import SparkSession, Window
from pyspark.sql import functions as F

source, output, *floor = sys.argv[1:]
spark = (
    SparkSession.builder.config("spark.ui.enabled", "false")
    .config("spark.driver.host", "127.0.0.1")
    .config("spark.sql.shuffle.partitions", "16")
    .getOrCreate()
)
schema = "user_id string, parent_asin string, rating double, text string, timestamp long"
reviews = spark.read.json(source, schema).withColumnRenamed("parent_asin", "item_id")
if floor:
    reviews.write.parquet(output)
    sys.exit()
if source.endswith(".gz"):  # one task reads it; let all cores clean it
    reviews = reviews.repartition(16, "user_id")

text = F.regexp_replace("text", r"</?[a-zA-Z][^<>]*>", " ")
for entity, character in {
    "&quot;": '"',
    "&#34;": '"',
    "&lt;": "<",
    "&gt;": ">",
    "&amp;": "&",
}.items():
    text = F.replace(text, F.lit(entity), F.lit(character))
reviews = (
    reviews.dropna(subset=["user_id", "item_id", "rating"])
    .where(F.col("rating").between(1, 5))
    .withColumn("text", F.trim(F.regexp_replace(text, r"\s+", " ")))
    .where(F.size(F.split("text", " ")) >= 5)
)
for key in ("item_id", "text"):
    newest_first = Window.partitionBy("user_id", key).orderBy(F.desc("timestamp"))
    reviews = reviews.withColumn("n", F.row_number().over(newest_first)).where("n = 1")

user = Window.partitionBy("user_id")
reviews = reviews.withColumn("count", F.count("*").over(user)).where("count >= 5")
place = F.row_number().over(user.orderBy(F.xxhash64("user_id", "item_id")))
test = F.greatest(F.lit(1), F.round(0.2 * F.col("count")))
validation = F.greatest(F.lit(1), F.round(0.1 * F.col("count")))
split = (
    F.when(place <= test, "test").when(place <= test + validation, "validation").otherwise("train")
)
reviews.withColumn("split", split).drop("n", "count").write.parquet(output)
