"""SIGKILL at seeded moments of every stage."""

import os
import random
import signal
import subprocess
import time
from contextlib import suppress

import numpy as np
import pandas as pd
import psutil
import pytest

import lgfr
from tests.helpers import as_flags, execute, load_model, read_table, start

KILLS, PER_STAGE = 30, 6
TABLES = {
    "raw": "row_id",
    "rejects": "text",
    "reviews": ["user_id", "item_id"],
    "features": "text_hash",
}


def tables(workspace):
    """Every table that has a version, which must therefore be whole."""
    whole = [name for name in TABLES if any((workspace / name).glob("_delta_log/*.json"))]
    return {name: pd.DataFrame(read_table(workspace / name)) for name in whole}


def killed_after(seconds, command, whole_group):
    """Whether the command was still running then. If only it is killed, the rest must follow."""
    with start("lgfr", *command, start_new_session=True) as process:
        with suppress(subprocess.TimeoutExpired):
            _, errors = process.communicate(timeout=seconds)
            assert process.returncode == 0, errors
            return False
        family = psutil.Process(process.pid).children(recursive=True)
        (os.killpg if whole_group else os.kill)(process.pid, signal.SIGKILL)
    deadline = time.monotonic() + 60
    while any(map(is_alive, family)):
        assert time.monotonic() < deadline, [member for member in family if is_alive(member)]
        time.sleep(0.1)
    return True


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


def test_thirty_kills_end_in_the_tables_and_the_model_of_an_unbroken_run(
    review_file, quick, tmp_path
):
    (tmp_path / "bad.jsonl").write_text(
        '{"user_id": "u", "parent_asin": "i", "rating": 5, "text": ""}\n{"\n'
    )
    stages = [
        ["preprocess", review_file, tmp_path / "bad.jsonl"],
        ["embed", *as_flags(quick)],
        ["train", *as_flags(quick | {"epochs": 40, "patience": 40})],
    ]
    unbroken, durations = tmp_path / "unbroken", []
    for stage in stages:
        began = time.monotonic()
        execute("lgfr", *stage, "--workspace", unbroken)
        durations.append(time.monotonic() - began)
    expected, luck, kills = tables(unbroken), random.Random(0), 0
    assert expected.keys() == TABLES.keys()
    rows = expected["reviews"][["user_id", "item_id", "text"]]
    predicted = load_model(unbroken, "lgfr").predict(rows).prediction
    while kills < KILLS:
        workspace = tmp_path / f"after-{kills}-{luck.random()}"
        for stage, duration in zip(stages, durations, strict=True):
            command, tries = [*stage, "--workspace", workspace], min(PER_STAGE, KILLS - kills)
            # A stage's first third only starts Python and Java. Earlier tries leave less to do.
            for share in sorted(luck.uniform(0.3, 0.9) for _ in range(tries)):
                if not killed_after(share * duration, command, luck.random() < 0.5):
                    break
                kills += 1
                for name, table in tables(workspace).items():
                    assert len(table) == len(expected[name]) or name == "features"
                for model in (
                    lgfr.status(workspace=workspace)["models"] if stage[0] == "train" else ()
                ):
                    load_model(workspace, f"models:/lgfr/{model['version']}")
            else:
                execute("lgfr", *command)
        check_tables(tables(workspace), expected)
        resumed = load_model(workspace, "lgfr").predict(rows).prediction
        assert resumed.tolist() == pytest.approx(predicted.tolist(), abs=0.02)
    print(f"{kills} kills")


def check_tables(found, expected):
    for name, key in TABLES.items():
        ours, theirs = (t[name].sort_values(key, ignore_index=True) for t in (found, expected))
        if name == "features":  # 16-bit products round by the batch
            vectors = (np.frombuffer(b"".join(t.pop("vector")), "<f2") for t in (ours, theirs))
            np.testing.assert_allclose(*vectors, atol=0.05)
        pd.testing.assert_frame_equal(ours, theirs)
