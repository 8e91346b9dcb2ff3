"""spark-submit jobs/preprocess.py ARGS: the same as `lgfr preprocess ARGS`."""

from lgfr.cli import main

if __name__ == "__main__":
    main("preprocess")
