"""spark-submit jobs/evaluate.py ARGS: the same as `lgfr evaluate ARGS`."""

from lgfr.cli import main

if __name__ == "__main__":
    main("evaluate")
