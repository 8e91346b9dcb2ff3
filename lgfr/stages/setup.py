"""What pip cannot install: Delta's jars, Spark's start-up settings, and Horovod's build."""

import hashlib
import importlib.metadata
import importlib.util
import os
import shlex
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
from lgfr.errors import LgfrError, message_in
from lgfr.settings import SetupSettings
from lgfr.workspace import write_atomically

_DELTA_VERSION = "4.5.0"
# Maven's path, the version and the SHA-256 of each.
_DELTA_JARS = [
    (
        "io/delta/delta-spark_4.3_2.13",
        _DELTA_VERSION,
        "2b764b00df8992ed9443aa7bd2a22c8de3ac09678ffa5b64875fa5f7fbbe8f14",
    ),
    (
        "io/delta/delta-storage",
        _DELTA_VERSION,
        "995fb0ddb2b4bcbde287abe5094d75fb460df5b3e343e2a7bb2accd6b838a25e",
    ),
]
_S3_JARS = [  # those of the Hadoop in Spark 4.3
    (
        "org/apache/hadoop/hadoop-aws",
        "3.5.0",
        "66bd9eefb938b1a1657487324b63c13df2d8b17164a1dd24e0ef37b905bc5baa",
    ),
    (
        "software/amazon/awssdk/bundle",
        "2.35.4",
        "db4b55f24ad1b4e70f17eb1717a4de76a8dadc5a27d764be7c44ff67b2c1c677",
    ),
    (
        "software/amazon/s3/analyticsaccelerator/analyticsaccelerator-s3",
        "1.3.1",
        "4959a9747cbb479c73c3ffbcd479bee5b014f8b2880994585a8693fb9d24675e",
    ),
]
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
} | {
    # It was written for older tools.
    "CMAKE_POLICY_VERSION_MINIMUM": "3.5",
    "CXXFLAGS": "-include cstdint -include stdexcept -include string -Wno-template-body",
}
_DEFAULTS_HEADER = "# Written by `lgfr setup`. Remove this line to keep your own changes.\n"
_QUIET_LOG = """\
rootLogger.level = fatal
rootLogger.appenderRef.stderr.ref = stderr
appender.stderr.type = Console
appender.stderr.name = stderr
appender.stderr.target = SYSTEM_ERR
"""
_REHEARSAL = """
import lgfr, lgfr.spark, lgfr.workspace
lgfr.generate(rows=500)
lgfr.preprocess("generated.jsonl")
workspace = lgfr.workspace.Workspace("workspace")
workspace.features.append(workspace.snapshot().read(lgfr.spark.session()).distinct(), {}, "split")
jvm = lgfr.spark.SparkContext._gateway.proc
jvm.stdin.close()
jvm.wait()
"""


def setup(values: dict[str, Any]) -> dict[str, Any]:
    trains = importlib.util.find_spec("tensorflow") is not None
    builds = trains and importlib.util.find_spec("horovod") is None
    if builds and not any(map(shutil.which, [os.environ.get("CXX", "c++"), "g++"])):
        raise LgfrError("Building Horovod needs a C++ compiler (Debian: build-essential).")
    _configure_spark(_DELTA_JARS + (_S3_JARS if SetupSettings.of(values).s3 else []))
    if builds:
        _install_horovod()
    return {"installed": [f"Delta {_DELTA_VERSION}", *(["Horovod"] if trains else [])]}


def _configure_spark(jars: list[tuple[str, str, str]]) -> None:
    from pyspark.find_spark_home import _find_spark_home

    home = UPath(_find_spark_home())
    for artifact, version, checksum in jars:
        jar = home / "jars" / f"{artifact.rpartition('/')[2]}-{version}.jar"
        if not jar.exists():
            url = f"{os.environ.get('LGFR_MAVEN_URL', _MAVEN_CENTRAL)}/{artifact}/{version}"
            write_atomically(jar, _fetch(f"{url}/{jar.name}", checksum))
    # A Spark that the user installed, or configured, keeps its own configuration.
    defaults, log = home / "conf" / "spark-defaults.conf", home / "conf" / "log4j2.properties"
    if home.name != "pyspark" or (
        defaults.exists() and _DEFAULTS_HEADER not in defaults.read_text()
    ):
        return
    if not log.exists():
        write_atomically(log, _QUIET_LOG.encode())
    # spark-submit starts the JVM before any of our code runs, so Python cannot set these.
    archive, empty = home / "lgfr-classes.jsa", home / "lgfr-no-settings"
    empty.mkdir(exist_ok=True)
    # The archive fits only a class path that starts with all of the rehearsal's, in which Spark
    # puts its folder of settings, which must be empty, and then SLF4J once more.
    entries = [home / "jars" / "*", f"{empty}/", *home.glob("jars/slf4j-api-*.jar")]
    class_path = os.pathsep.join(map(str, entries))
    options = "-XX:+UseParallelGC -XX:+UseTransparentHugePages -XX:InitialRAMPercentage=10"
    options += " -Xlog:disable"
    _archive_classes(archive, class_path, options, empty)
    settings = {
        "spark.driver.memory": "3g",
        "spark.driver.extraClassPath": class_path,
        "spark.driver.extraJavaOptions": f'{options} "-XX:SharedArchiveFile={archive}"',
    }
    lines = [_DEFAULTS_HEADER, *(f"{name} {value}\n" for name, value in settings.items())]
    write_atomically(defaults, "".join(lines).encode())


def _archive_classes(archive: UPath, class_path: str, options: str, no_settings: UPath) -> None:
    """Have the JVM keep the classes of a small job ready parsed, which saves seconds at each start.

    It ignores an archive that no longer fits. The rehearsal also shows that Spark and Delta work.
    """
    note("Trying Spark and Delta")
    options += f' "-XX:ArchiveClassesAtExit={archive}"'
    flags = ["--driver-class-path", class_path, "--driver-java-options", options]
    archive.unlink(missing_ok=True)
    with tempfile.TemporaryDirectory() as work:
        environment = {
            "SPARK_CONF_DIR": str(no_settings),
            "PYSPARK_SUBMIT_ARGS": shlex.join([*flags, "pyspark-shell"]),
        }
        _python(["-c", _REHEARSAL], environment, "Spark does not run here", work)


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
            source = _horovod_source(Path(built))
            _pip("wheel", "--no-build-isolation", "--no-cache-dir", "--wheel-dir", built, source)
            for wheel in Path(built).glob("horovod-*.whl"):
                write_atomically(UPath(wheels) / wheel.name, wheel.read_bytes())
    _pip("install", "--no-index", "--find-links", str(wheels), _HOROVOD)


def _horovod_source(folder: Path) -> str:
    _pip("download", "--no-build-isolation", "--dest", str(folder), _HOROVOD)
    (archive,) = folder.glob("horovod-*.tar.gz")
    shutil.unpack_archive(archive, folder, filter="data")
    source = folder / archive.name.removesuffix(".tar.gz")
    # Its XLA operations, which lgfr does not use, no longer compile against TensorFlow.
    (source / "horovod/tensorflow/xla_mpi_ops.cc").write_text("")
    script = source / "setup.py"  # debugging symbols only slow the build
    script.write_text(script.read_text().replace("RelWithDebInfo", "Release"))
    return str(source)


def _pip(command: str, *arguments: str) -> None:
    # The environment has its own CMake.
    path = f"{sysconfig.get_path('scripts')}{os.pathsep}{os.environ['PATH']}"
    environment = _HOROVOD_BUILD | {"MAKEFLAGS": f"-j{os.cpu_count()}", "PATH": path}
    _python(["-m", "pip", command, "--no-deps", *arguments], environment, "Horovod did not build")


def _python(
    arguments: list[str], environment: dict[str, str], failure: str, folder: str | None = None
) -> None:
    finished = subprocess.run(
        [sys.executable, *arguments],
        env=os.environ | environment,
        cwd=folder,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    if finished.returncode:
        raise LgfrError(message_in(finished.stdout) or f"{failure}:\n{finished.stdout[-3000:]}")
