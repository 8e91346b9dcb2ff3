import re
from pathlib import Path

from setuptools import find_packages, setup

HERE = Path(__file__).parent

# Petastorm fails on a newer PyArrow, and Horovod does not compile against a newer TensorFlow.
TRAINING = [
    "keras>=3.8,<4",
    "matplotlib",
    "mlflow>=3.19,<4",
    "numba",
    "optuna",
    "petastorm==0.12.1",
    "psutil",
    "pyarrow==14.0.2",
    "numpy<2",
    "scikit-learn",
    "scipy>=1.13",
    "textblob",
    # `lgfr setup` builds Horovod with these.
    "cloudpickle",
    "cmake<4",
    "pip",
    "setuptools",
    "wheel",
]

setup(
    name="lgfr",
    version=re.findall(r'__version__ = "(.+)"', (HERE / "lgfr/__init__.py").read_text())[0],
    description="Raw product reviews in, a registered rating model out.",
    long_description=(HERE / "README.md").read_text(encoding="utf-8"),
    long_description_content_type="text/markdown",
    python_requires=">=3.11,<3.12",
    packages=find_packages(include=["lgfr", "lgfr.*"]),
    entry_points={"console_scripts": ["lgfr = lgfr.cli:main"]},
    install_requires=[
        "delta-spark==4.0.1",
        "fsspec",
        "huggingface-hub",
        "isal",
        "msgspec>=0.19",
        "numpy>=1.26",
        "pandas>=2.2,<3",
        "pyarrow>=14.0.2",
        "pyspark>=4.0.1,<4.1",
        "python-dateutil",
        "pyyaml",
        "rich",
        "universal-pathlib>=0.3,<0.4",
        "xxhash",
    ],
    extras_require={
        "encode": ["torch>=2.13,<3", "transformers>=5.27,<6"],
        "train": [
            *TRAINING,
            "tensorflow-cpu==2.18.1; platform_machine == 'x86_64'",
            "tensorflow==2.18.1; platform_machine != 'x86_64'",
        ],
        "train-gpu": [*TRAINING, "tensorflow[and-cuda]==2.18.1"],
        "s3": ["s3fs"],
        "dev": ["deltalake", "hypothesis", "mypy", "pytest", "ruff", "types-PyYAML", "uv"],
    },
)
