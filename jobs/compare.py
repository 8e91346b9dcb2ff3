"""spark-submit jobs/compare.py ARGS: the same as `lgfr compare ARGS`."""

from lgfr.cli import main

if __name__ == "__main__":
    main("compare")
