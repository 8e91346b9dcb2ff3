"""What pip cannot install: Delta's jars, defaults for spark-submit, and Horovod's build."""

from __future__ import annotations

import hashlib
import importlib.metadata
import importlib.util
import os
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import urllib.request
from pathlib import Path
from typing import Any

from upath import UPath

from lgfr.console import note
from lgfr.errors import LgfrError
from lgfr.workspace import write_atomically

_DELTA_VERSION = "4.0.1"
_JAR_SHA256 = {
    "delta-spark_2.13": "a1e76860b19fe1e6b205a4ea7a9099a2f9575d39bb71d49b3e679b299d0efb91",
    "delta-storage": "ecc42c5aaa51c423312d9e4e48aa4a12b34740bf2c37de0e8f279277ec3d12e4",
}
_MAVEN_CENTRAL = "https://repo1.maven.org/maven2"
# Horovod cannot be listed in an extra: pip would build it in isolation, without TensorFlow.
_HOROVOD = "horovod==0.28.1"
_HOROVOD_BUILD = {
    f"HOROVOD_{option}": "1"
    for option in (
        "WITH_TENSORFLOW",
        "WITH_GLOO",
        "WITHOUT_PYTORCH",
        "WITHOUT_MXNET",
        "WITHOUT_MPI",
    )
}
# spark-submit starts the JVM before any of our code runs, so these cannot be set from Python.
_SPARK_FILES = {
    "spark-defaults.conf": """\
spark.driver.memory 3g
spark.driver.extraJavaOptions -XX:+UseParallelGC
""",
    "log4j2.properties": """\
rootLogger.level = fatal
rootLogger.appenderRef.stderr.ref = stderr
appender.stderr.type = Console
appender.stderr.name = stderr
appender.stderr.target = SYSTEM_ERR
""",
}


def setup(values: dict[str, Any]) -> dict[str, Any]:
    trains = importlib.util.find_spec("tensorflow") is not None
    builds = trains and importlib.util.find_spec("horovod") is None
    if builds and not any(map(shutil.which, [os.environ.get("CXX", "c++"), "g++"])):
        raise LgfrError("Building Horovod needs a C++ compiler (Debian: build-essential).")
    _configure_spark()
    if builds:
        _install_horovod()
    return {"installed": [f"Delta {_DELTA_VERSION}", *(["Horovod"] if trains else [])]}


def _configure_spark() -> None:
    from pyspark.find_spark_home import _find_spark_home

    home = UPath(_find_spark_home())
    for artifact, checksum in _JAR_SHA256.items():
        name = f"{artifact}-{_DELTA_VERSION}.jar"
        if not (home / "jars" / name).exists():
            url = f"{os.environ.get('LGFR_MAVEN_URL', _MAVEN_CENTRAL)}/io/delta/{artifact}"
            write_atomically(
                home / "jars" / name, _fetch(f"{url}/{_DELTA_VERSION}/{name}", checksum)
            )
    # A Spark that the user installed keeps its own configuration.
    if home.name == "pyspark":
        for name, content in _SPARK_FILES.items():
            if not (home / "conf" / name).exists():
                write_atomically(home / "conf" / name, content.encode())


def _fetch(url: str, checksum: str) -> bytes:
    try:
        with urllib.request.urlopen(url, timeout=120) as response:
            content = response.read()
    except OSError as error:
        raise LgfrError(f"Cannot fetch {url}: {error}. LGFR_MAVEN_URL can name a mirror.") from None
    if hashlib.sha256(content).hexdigest() != checksum:
        raise LgfrError(f"{url} has the wrong checksum. Try again, or set LGFR_MAVEN_URL.")
    return content


def _install_horovod() -> None:
    """The wheel is tied to one build of TensorFlow, and kept for the next environment."""
    owners = importlib.metadata.packages_distributions()["tensorflow"]
    build = (
        f"{owners[0]}-{importlib.metadata.version(owners[0])}-{sysconfig.get_config_var('SOABI')}"
    )
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    wheels = cache / "lgfr" / f"{build}-{os.environ.get('HOROVOD_GPU_OPERATIONS', 'cpu')}"
    if not any(wheels.glob("horovod-*.whl")):
        note("Building Horovod, which takes a few minutes, once")
        with tempfile.TemporaryDirectory() as built:
            _pip("wheel", "--no-build-isolation", "--no-cache-dir", "--wheel-dir", built, _HOROVOD)
            for wheel in Path(built).glob("horovod-*.whl"):
                write_atomically(UPath(wheels) / wheel.name, wheel.read_bytes())
    _pip("install", "--no-index", "--find-links", str(wheels), _HOROVOD)


def _pip(command: str, *arguments: str) -> None:
    # The environment's own CMake comes first, because Horovod's build needs one below version 4.
    path = f"{sysconfig.get_path('scripts')}{os.pathsep}{os.environ['PATH']}"
    finished = subprocess.run(
        [sys.executable, "-m", "pip", command, "--no-deps", *arguments],
        env=os.environ | _HOROVOD_BUILD | {"MAKEFLAGS": f"-j{os.cpu_count()}", "PATH": path},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    if finished.returncode:
        raise LgfrError(f"Horovod did not build or install:\n{finished.stdout[-3000:]}")
