"""spark-submit jobs/recommend.py ARGS: the same as `lgfr recommend ARGS`."""

from lgfr.cli import main

if __name__ == "__main__":
    main("recommend")
