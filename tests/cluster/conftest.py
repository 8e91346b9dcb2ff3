"""Real services on loopback. They and the jobs run from .venv-cluster, outside the checkout."""

import json
import os
import shutil
import socket
from contextlib import ExitStack
from types import SimpleNamespace

import pytest
import requests

from tests.helpers import ROOT, free_port, service

INSTALLED = ROOT / ".venv-cluster" / "bin"
SECRET = "hush-hush-hush"
GPUS = ("3", "5")


def answers(port):
    return lambda: socket.create_connection(("127.0.0.1", port), 1).close() is None


@pytest.fixture(scope="session")
def cluster(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cluster")
    shutil.copytree(ROOT / "jobs", folder / "jobs")
    s3, tracking, master, master_page = (free_port() for _ in range(4))
    environment = {
        "PATH": f"{INSTALLED}{os.pathsep}{os.environ['PATH']}",
        "PYTHONPATH": "",
        "PYSPARK_PYTHON": str(INSTALLED / "python"),
        "SPARK_LOCAL_IP": "127.0.0.1",
        "AWS_ACCESS_KEY_ID": "tester",
        "AWS_SECRET_ACCESS_KEY": SECRET,
        "AWS_REGION": "us-east-1",
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{s3}",
        "AWS_EC2_METADATA_DISABLED": "true",
        "MLFLOW_TRACKING_URI": f"http://127.0.0.1:{tracking}",
        "MLFLOW_DISABLE_TELEMETRY": "true",
        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
    }
    with ExitStack() as running:

        def run(command, is_ready, **more):
            return running.enter_context(service(command, is_ready, folder, **environment | more))

        def workers():
            return requests.get(f"http://127.0.0.1:{master_page}/json/", timeout=5).json()[
                "workers"
            ]

        run(_store(folder, s3), answers(s3))
        store = ["--backend-store-uri", f"sqlite:///{folder}/mlflow.db", "--workers", 1]
        run([INSTALLED / "mlflow", "server", "--port", tracking, *store], answers(tracking))
        deploy = INSTALLED / "spark-class", "org.apache.spark.deploy"
        where = ["--host", "127.0.0.1", "--webui-port"]
        command = [deploy[0], f"{deploy[1]}.master.Master", *where, master_page, "--port", master]
        run(command, answers(master_page), SPARK_MASTER_OPTS="-Dspark.master.rest.enabled=false")
        nodes = []
        for count, gpu in enumerate(GPUS, 1):
            script = folder / f"find-gpu-{gpu}.sh"
            script.write_text(
                f"#!/bin/sh\necho '{json.dumps({'name': 'gpu', 'addresses': [gpu]})}'\n"
            )
            script.chmod(0o755)
            prefix = "-Dspark.worker.resource.gpu"
            options = f"{prefix}.amount=1 {prefix}.discoveryScript={script}"
            command = [deploy[0], f"{deploy[1]}.worker.Worker", *where, free_port(), "--cores", 1]
            command += ["--work-dir", folder / f"worker-{gpu}", f"spark://127.0.0.1:{master}"]
            nodes.append(
                run(command, lambda n=count: len(workers()) == n, SPARK_WORKER_OPTS=options)
            )
        settings = {
            "spark.master": f"spark://127.0.0.1:{master}",
            "spark.pyspark.python": INSTALLED / "python",
            "spark.executor.cores": 1,
            "spark.executor.memory": "1g",
            "spark.task.cpus": 1,
            "spark.ui.enabled": "false",
            "spark.hadoop.fs.s3a.endpoint": environment["AWS_ENDPOINT_URL"],
            "spark.hadoop.fs.s3a.path.style.access": "true",
        }
        yield SimpleNamespace(
            folder=folder, environment=os.environ | environment, settings=settings, nodes=nodes
        )


def _store(folder, port):
    user = {"accessKey": "tester", "secretKey": SECRET}
    identity = {
        "name": "tester",
        "credentials": [user],
        "actions": ["Admin", "Read", "Write", "List"],
    }
    (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
    (folder / "s3").mkdir()
    ports = [
        f"-{part}.port{kind}={free_port()}"
        for part in ("master", "volume", "filer")
        for kind in ("", ".grpc")
    ]
    return [
        INSTALLED.parent / "seaweedfs/bin/weed",
        *("server", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", f"-dir={folder / 's3'}", *ports),
        *("-master.telemetry=false", "-master.volumeSizeLimitMB=100", "-volume.max=50"),
        *("-s3", f"-s3.port={port}", f"-s3.port.grpc={free_port()}", "-s3.port.iceberg=0"),
        f"-s3.config={folder / 's3.json'}",
    ]
