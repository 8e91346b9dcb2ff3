"""spark-submit jobs/study.py ARGS: the same as `lgfr study ARGS`."""

from lgfr.cli import main

if __name__ == "__main__":
    main("study")
