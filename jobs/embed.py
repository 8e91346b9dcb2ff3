"""spark-submit jobs/embed.py ARGS: the same as `lgfr embed ARGS`."""

from lgfr.cli import main

if __name__ == "__main__":
    main("embed")
