"""Start a job's workers, on this machine or on Spark's executors, and wait for them."""

import ipaddress
import os
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, nullcontext
from functools import partial

import psutil
from py4j.protocol import Py4JJavaError
from pyspark import BarrierTaskContext, SparkContext

from lgfr import spark
from lgfr.console import note
from lgfr.errors import Diverged, LgfrError, message_in
from lgfr.training import team
from lgfr.training.job import Job
from lgfr.training.loop import Trainer

_LOOPBACK = "127.0.0.1"
_ATTEMPTS = 4


def launch(job: Job) -> None:
    """Workers run on the executors under spark-submit or on a cluster, and here otherwise."""
    folder, workers = job.folder, job.workers
    if workers > 1:
        team.require_horovod()
    if _belongs_on_executors():
        failure = _on_executors(folder, workers)
    else:
        with team.rendezvous(_LOOPBACK) if workers > 1 else nullcontext(0) as port:
            hosts, interface = [_LOOPBACK] * workers, _interface_of(_LOOPBACK)
            places = [team.worker_environment(r, hosts, port, interface) for r in range(workers)]
            failure = _run_workers(folder, places)
    if failure:
        raise (Diverged if "stopped being finite" in failure else LgfrError)(failure)


def launch_quickly(job: Job) -> None:
    """For many trainings in a row: a lone worker runs in this process, which spares its start."""
    if job.workers > 1 or _belongs_on_executors():
        launch(job)
    else:
        Trainer(job, team.Team()).run()


def _belongs_on_executors() -> bool:
    on_cluster = SparkContext._active_spark_context and not spark.is_local(spark.session())
    return bool(on_cluster) or "PYSPARK_GATEWAY_PORT" in os.environ


def _on_executors(folder: str, workers: int) -> str:
    """One barrier task per worker. If an executor is lost, all start again from the checkpoint."""
    session = spark.session()
    if workers > (slots := spark.task_slots(session)):
        raise LgfrError(
            f"Spark runs only {slots} tasks at once. Lower --workers, or add executors."
        )
    threads = None if spark.is_local(session) else spark.cores_per_task(session)
    tasks = session.sparkContext.parallelize(range(workers), workers).barrier()
    for _ in range(_ATTEMPTS):  # Spark itself never retries a job that ends in a barrier stage
        try:
            failures = tasks.mapPartitions(partial(_worker_task, folder, threads)).collect()
            return next(filter(None, failures), "")
        except Py4JJavaError as error:
            if "ExecutorLostFailure" not in str(error):
                raise
            note("An executor was lost. Training resumes after its last finished epoch.")
    return (
        f"Spark lost an executor {_ATTEMPTS} times. Check their memory; the same command resumes."
    )


def _worker_task(folder: str, threads: int | None, _: object) -> Iterator[str]:
    task = BarrierTaskContext.get()
    rank = task.partitionId()
    hosts = [socket.gethostbyname(peer.address.split(":")[0]) for peer in task.getTaskInfos()]
    with team.rendezvous(hosts[0]) if rank == 0 and len(hosts) > 1 else nullcontext(0) as port:
        port = max(map(int, task.allGather(str(port))))
        place = team.worker_environment(rank, hosts, port, _interface_of(hosts[rank]))
        if threads:  # under a local master, workers share the machine as they do without Spark
            place |= {"LGFR_THREADS": str(threads), "CUDA_VISIBLE_DEVICES": spark.task_gpu() or ""}
        failure = _run_workers(folder, [place])
    yield failure


def _run_workers(folder: str, places: list[dict[str, str]]) -> str:
    """Returns why the first worker that failed did, or "" once all have finished."""
    with ExitStack() as cleanup:
        running = []
        for place in places:
            log = cleanup.enter_context(tempfile.TemporaryFile("w+", errors="replace"))
            process = subprocess.Popen(
                [sys.executable, "-m", "lgfr.training.worker", folder],
                env=os.environ | place,
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
            )
            cleanup.enter_context(process)
            cleanup.callback(process.kill)
            running.append((process, log, place["HOROVOD_RANK"]))
        while True:
            codes = [process.poll() for process, _, _ in running]
            for code, (_, log, rank) in zip(codes, running, strict=True):
                if code:
                    log.seek(0)
                    return _why(rank, code, log.read())
            if None not in codes:
                return ""
            time.sleep(0.1)


def _why(rank: str, code: int, log: str) -> str:
    cause = f"was killed by signal {-code}" if code < 0 else f"failed: {log.strip()[-400:]}"
    return message_in(log) or (
        f"Training worker {rank} {cause}. The same command resumes after the last finished epoch."
    )


def _interface_of(address: str) -> str:
    for name, entries in psutil.net_if_addrs().items():
        for entry in entries:
            if entry.family == socket.AF_INET:
                network = ipaddress.ip_network(f"{entry.address}/{entry.netmask or 32}", False)
                if ipaddress.ip_address(address) in network:
                    return name
    raise LgfrError(
        f"No network interface here has {address}. Set SPARK_LOCAL_IP on the executors."
    )
