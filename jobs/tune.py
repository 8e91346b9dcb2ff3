"""spark-submit jobs/tune.py ARGS: the same as `lgfr tune ARGS`."""

from lgfr.cli import main

if __name__ == "__main__":
    main("tune")
