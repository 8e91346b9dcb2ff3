"""`mlflow models serve` on loopback, with roberta-base and real reviews."""

import time
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle, islice
from statistics import median

import pandas as pd
import requests

from benchmarks import common
from benchmarks.common import WORK, Row, fresh, timed
from lgfr.features.encoder import Encoder
from tests.helpers import read_table, served

_COLUMNS = ["user_id", "item_id", "text"]


def ratings():
    workspace, rows = _trained("lgfr")
    rows = rows[:200]
    rows.to_json(WORK / "requests.jsonl", orient="records", lines=True)
    batch, evaluated = fresh("predicted.parquet"), fresh("evaluated")
    timed("lgfr", "predict", WORK / "requests.jsonl", "--workspace", workspace, "--output", batch)
    timed("lgfr", "evaluate", "--workspace", workspace, "--output", evaluated)

    encoder, ours, bare, answers = Encoder.load("cpu"), [], [], []
    with served(workspace, "lgfr") as (url, server), requests.Session() as client:
        for row in rows.to_dict("records"):
            seconds, answer = _ask(client, url, row)
            ours.append(seconds)
            answers.append(answer[0]["prediction"])
            time.sleep(0.05)  # each side's idle threads spin for a while, and would slow the other
            began = time.perf_counter()
            encoder.encode([row["text"]])
            bare.append(time.perf_counter() - began)
            time.sleep(0.05)
        limit = round(1.3 * median(bare) * 1000 + 10, 1)
        detail = f"the bare encoder takes {median(bare) * 1000:.1f} ms"
        yield Row("served: one review", median(ours) * 1000, detail, at_most=limit, unit=" ms")
        yield from _under_load("lgfr", url, server, rows.to_dict("records"))

    ways = [rows.merge(pd.read_parquet(f), on=_COLUMNS[:2]).prediction for f in (batch, evaluated)]
    ways = pd.concat([pd.Series(answers), *ways], axis=1).dropna()
    assert len(ways) == len(rows)
    spread = (ways.max(axis=1) - ways.min(axis=1)).max()
    yield Row(
        "served, predict and evaluate: largest difference",
        spread,
        f"{len(rows)} reviews",
        at_most=0.02,
        unit="",
    )


def top_ten():
    workspace, rows = _trained("lgfr-rec")
    yield top_ten_latency(workspace, rows.user_id[:300], "on real reviews")
    with served(workspace, "lgfr-rec") as (url, server):
        yield from _under_load("lgfr-rec", url, server, rows[["user_id"]].to_dict("records"))


def top_ten_latency(workspace, users, label):
    with served(workspace, "lgfr-rec") as (url, _), requests.Session() as client:
        seconds = sorted(_ask(client, url, {"user_id": user})[0] for user in users)
    detail = f"95% within {seconds[len(seconds) * 95 // 100] * 1000:.1f} ms"
    return Row(f"served: top 10, {label}", median(seconds) * 1000, detail, at_most=20, unit=" ms")


def _under_load(name, url, server, rows):
    def answer(row):
        return requests.post(url, json={"dataframe_records": [row]}, timeout=120).status_code

    statuses, memory, began = [], [], time.perf_counter()
    with ThreadPoolExecutor(8) as clients:
        for count in (500, 1500):
            statuses += clients.map(answer, islice(cycle(rows), count))
            memory.append(sum(p.memory_info().rss for p in server.children(recursive=True)) / 1e6)
    detail = f"{len(statuses) / (time.perf_counter() - began):.0f} requests/s"
    errors = len(statuses) - statuses.count(200)
    yield Row(
        f"served {name}, 2,000 requests from 8 clients: errors", errors, detail, at_most=0, unit=""
    )
    detail = f"{memory[1]:,.0f} MB against {memory[0]:,.0f} MB after the first 500"
    yield Row(
        f"served {name}, 2,000 requests from 8 clients: memory",
        memory[1] / memory[0],
        detail,
        at_most=1.05,
    )


def _trained(model):
    workspace = common.reviews_workspace(common.SHORT_REVIEWS)
    # A registered model holds the code that it was trained with, so an earlier one will not do.
    timed("lgfr", "embed", "--workspace", workspace, "--model", model)
    timed("lgfr", "train", "--workspace", workspace, "--model", model, "--promote")
    test = pd.DataFrame(read_table(workspace / "reviews")).query("split == 'test'")
    return workspace, test.sort_values(_COLUMNS).sample(frac=1, random_state=0)[
        _COLUMNS
    ].reset_index(drop=True)


def _ask(client, url, row):
    began = time.perf_counter()
    answer = client.post(url, json={"dataframe_records": [row]}, timeout=60)
    answer.raise_for_status()
    return time.perf_counter() - began, answer.json()["predictions"]


CASES = [ratings, top_ten]
