"""`make bench [STAGE=NAME]`: each stage beside its baselines. Exits 1 if a target is missed."""

import argparse
import importlib
import sys

from benchmarks.common import WORK, describe_machine

STAGES = ("preprocess", "encode", "train", "models", "plus", "recommend", "serve", "scale")

parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
parser.add_argument("stages", nargs="*", metavar="STAGE[.CASE]", help=f"of {', '.join(STAGES)}")
WORK.mkdir(exist_ok=True)
print(describe_machine(), flush=True)
rows = []
for chosen in parser.parse_args().stages or STAGES:
    stage, _, only = chosen.partition(".")
    if stage not in STAGES:
        parser.error(f"choose from {', '.join(STAGES)}")
    cases = {case.__name__: case for case in importlib.import_module(f"benchmarks.{stage}").CASES}
    if only and only not in cases:
        parser.error(f"the cases of {stage} are {', '.join(cases)}")
    for case in [cases[only]] if only else cases.values():
        for row in case():
            print(row, flush=True)
            rows.append(row)
missed = [row.what for row in rows if row.missed]
sys.exit(f"Missed: {'; '.join(missed)}" if missed else 0)
