"""Timing, inputs and result rows for all benchmarks."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import psutil

import lgfr

ROOT = Path(__file__).parents[1]
WORK = Path(os.environ.get("LGFR_BENCH_FOLDER", ROOT / ".bench"))
REPEATS = int(os.environ.get("LGFR_BENCH_REPEATS", "1"))  # of the rows that take medians of runs
BASELINES = ROOT / "benchmarks" / "baselines"
PEERS_PYTHON = ROOT / ".venv-peers" / "bin" / "python"
SHORT_REVIEWS, LONG_REVIEWS = "reviews_Musical_Instruments_5.json.gz", "imdb_sample.csv.gz"


@dataclass
class Row:
    what: str
    value: float
    detail: str
    at_least: float | None = None
    at_most: float | None = None
    unit: str = "x"

    @property
    def missed(self):
        too_low = self.at_least is not None and not self.value >= self.at_least
        return too_low or (self.at_most is not None and not self.value <= self.at_most)

    def __str__(self):
        target = "" if self.at_least is None else f">= {self.at_least:g}"
        target += "" if self.at_most is None else f"<= {self.at_most:g}"
        verdict = "MISSED" if self.missed else "ok" if target else ""
        value = f"{self.value:.4g}{self.unit}"
        return f"{self.what:<62} {value:>9} {target:>9} {verdict:<6} {self.detail}"


@dataclass
class Finished:
    seconds: float
    output: str
    peak_bytes: dict  # of the largest process of each kind

    @property
    def json(self):
        return json.loads(self.output.strip().splitlines()[-1])


def timed(*command, cores=None):
    """Run a program from start to exit, on the given cores, and watch its processes' memory."""
    command = [sys.executable, "-m", "lgfr", *command[1:]] if command[0] == "lgfr" else command
    peaks = {}
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        began = time.perf_counter()
        process = psutil.Popen(
            list(map(str, command)),
            stdout=output,
            stderr=errors,
            cwd=ROOT,
            preexec_fn=cores and (lambda: os.sched_setaffinity(0, cores)),
        )
        while True:
            with suppress(subprocess.TimeoutExpired, psutil.TimeoutExpired):
                code = process.wait(0.5)
                break
            _note_peaks(process, peaks)
        seconds = time.perf_counter() - began
        output.seek(0)
        errors.seek(0)
        if code:
            sys.exit(f"{command} failed:\n{errors.read()[-3000:]}")
        return Finished(seconds, output.read(), peaks)


def _note_peaks(root, peaks):
    with suppress(psutil.Error, OSError, IndexError):
        for process in [root, *root.children(recursive=True)]:
            kind = "worker" if "lgfr.training.worker" in process.cmdline() else process.name()
            status = Path(f"/proc/{process.pid}/status").read_text()
            peak = 1024 * int(status.split("VmHWM:")[1].split()[0])
            peaks[kind] = max(peaks.get(kind, 0), peak)


def fresh(name):
    shutil.rmtree(WORK / name, ignore_errors=True)
    return WORK / name


def generated(name, **settings):
    if not (WORK / name).exists():
        lgfr.generate(output=WORK / name, **settings)
    return WORK / name


def review_file(name):
    """Real reviews, or generated ones if there are none."""
    if folder := os.environ.get("LGFR_SAMPLE_DATA"):
        return Path(folder) / name
    print(f"LGFR_SAMPLE_DATA is not set: generated reviews stand in for {name}")
    return generated(f"{name}.jsonl.gz", rows=13_000, words=80 if name == SHORT_REVIEWS else 300)


def reviews_workspace(name):
    workspace = WORK / f"{name}-workspace"
    timed("lgfr", "preprocess", review_file(name), "--workspace", workspace)
    return workspace


def centred_cosines(vectors, reference):
    centre = reference.mean(axis=0)
    a, b = vectors - centre, reference - centre
    return (a * b).sum(axis=1) / np.linalg.norm(a, axis=1) / np.linalg.norm(b, axis=1)


def describe_machine():
    info = Path("/proc/cpuinfo").read_text()
    name = info.split("model name")[-1].split(":", 1)[1].splitlines()[0].strip()
    bf16 = "with" if has_bf16() else "without"
    return f"{len(os.sched_getaffinity(0))} cores of {name}, {bf16} bf16 instructions"


def has_bf16():
    return any(flag in Path("/proc/cpuinfo").read_text() for flag in ("avx512_bf16", "amx_bf16"))
