"""Every stage at the size of the paper's largest set and at a tenth of it; and small commands."""

from statistics import median

from benchmarks.common import WORK, Row, fresh, generated, timed
from benchmarks.serve import top_ten_latency
from lgfr.serving.registered import Registered
from lgfr.workspace import Workspace
from tests.helpers import make_encoder

ROWS, USERS, ITEMS = 3_000_000, 460_000, 135_000
PAPER_REVIEWS, PAPER_USERS, PAPER_ITEMS = 2_112_651, 344_454, 119_144


def paper_size():
    encoder = fresh("tiny-encoder")
    encoder.mkdir()
    make_encoder(encoder, hidden_size=768, num_hidden_layers=1, initializer_range=0.02)
    small, large = _pipeline(10, encoder), _pipeline(1, encoder)
    summary = large["preprocess"].json
    yield Row("scale: reviews kept", summary["kept"] / 1e6, "", PAPER_REVIEWS / 1e6, unit="M")
    yield Row("scale: users kept", summary["users"] / 1e3, "", PAPER_USERS / 1e3, unit="k")
    for stage, run in large.items():
        detail = f"{run.seconds:.0f} s against {small[stage].seconds:.0f} s"
        ratio = run.seconds / small[stage].seconds
        yield Row(f"scale, {stage}: time at ten times the input", ratio, detail, at_most=11)
        yield _largest_process(stage, run)
    # The id tables grow with the users. Holding the rows' vectors would take 3 GB more.
    before, after = (runs["train"].peak_bytes["worker"] / 1e9 for runs in (small, large))
    detail = f"{after:.2f} against {before:.2f} GB"
    yield Row(
        "scale, train: growth of a worker's memory", after - before, detail, at_most=0.6, unit=" GB"
    )


def top_ten():
    workspace = WORK / "scale-1"
    if not (workspace / "mlflow.db").exists():
        yield from paper_size()
    model = ["--model", "lgfr-rec", "--workspace", workspace, "--json"]
    runs = {
        "train": timed(
            "lgfr", "train", *model, "--encoder", WORK / "tiny-encoder", "--max-tokens", 4
        )
    }
    runs["top 10"] = timed("lgfr", "recommend", *model, "--output", fresh("top-ten.parquet"))
    scorer = Registered(Workspace(str(workspace)), runs["top 10"].json["model_uri"]).scorer
    users, items = len(scorer.users.names), len(scorer.items.names)
    assert (
        users >= PAPER_USERS and items >= PAPER_ITEMS and runs["top 10"].json["rows"] == 10 * users
    )
    for stage, run in runs.items():
        detail, limit = f"{users:,} users, {items:,} items", 15 if stage == "top 10" else None
        yield Row(f"scale, lgfr-rec {stage}", run.seconds / 60, detail, at_most=limit, unit=" min")
        yield _largest_process(f"lgfr-rec {stage}", run)
    yield top_ten_latency(workspace, scorer.users.names[::1000], "at the paper's size")


def small_commands():
    workspace = WORK / "scale-10"
    if not (workspace / "mlflow.db").exists():
        timed("lgfr", "run", generated("small.jsonl"), "--model=bias", "--workspace", workspace)
    for arguments, limit in [
        (["--help"], 0.3),
        (["models"], 0.3),
        (["status", "--workspace", workspace], 2),
    ]:
        seconds = median(timed("lgfr", *arguments).seconds for _ in range(5))
        yield Row(f"lgfr {arguments[0]}", seconds, "", at_most=limit, unit=" s")


def _largest_process(stage, run):
    kind = max(run.peak_bytes, key=run.peak_bytes.get)
    return Row(
        f"scale, {stage}: largest process", run.peak_bytes[kind] / 1e9, kind, at_most=6, unit=" GB"
    )


def _pipeline(divisor, encoder):
    shape = {"rows": ROWS // divisor, "users": USERS // divisor, "items": ITEMS // divisor}
    file = generated(f"scale-{divisor}.jsonl", user_skew=0, **shape)
    common = ["--workspace", fresh(f"scale-{divisor}"), "--json"]
    model = ["--encoder", encoder, "--max-tokens", 4]
    return {
        "preprocess": timed("lgfr", "preprocess", file, *common),
        "embed": timed("lgfr", "embed", *model, *common),
        "train": timed("lgfr", "train", *model, "--epochs", 1, "--workers", 2, *common),
        "evaluate": timed("lgfr", "evaluate", *common),
    }


CASES = [paper_size, top_ten, small_commands]
