"""spark-submit jobs/run.py ARGS: the same as `lgfr run ARGS`."""

from lgfr.cli import main

if __name__ == "__main__":
    main("run")
