"""The same as `lgfr train ARGS`, for two launchers:

spark-submit jobs/train.py ARGS
horovodrun -np N python jobs/train.py ARGS
"""

from lgfr.cli import main

if __name__ == "__main__":
    main("train")
