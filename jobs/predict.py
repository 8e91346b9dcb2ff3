"""spark-submit jobs/predict.py ARGS: the same as `lgfr predict ARGS`."""

from lgfr.cli import main

if __name__ == "__main__":
    main("predict")
