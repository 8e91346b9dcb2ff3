"""The workers of one training, joined by Horovod. No other module imports it."""

from __future__ import annotations

import importlib.util
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from lgfr.errors import LgfrError
from lgfr.models.backend import tf


class Team:
    """This process's view of the team. A worker alone has nothing to exchange."""

    def __init__(self, horovod: Any = None) -> None:
        self._hvd = horovod
        self.rank: int = horovod.rank() if horovod else 0
        self.size: int = horovod.size() if horovod else 1

    @classmethod
    def join(cls) -> Team:
        """Take this worker's share of the machine, and meet the others."""
        local_rank = int(os.environ.get("HOROVOD_LOCAL_RANK", "0"))
        local_size = int(os.environ.get("HOROVOD_LOCAL_SIZE", "1"))
        threads = int(os.environ.get("LGFR_THREADS") or len(os.sched_getaffinity(0)) // local_size)
        tf.config.threading.set_intra_op_parallelism_threads(max(threads, 1))
        tf.config.threading.set_inter_op_parallelism_threads(min(max(threads, 1), 4))
        if gpus := tf.config.list_physical_devices("GPU"):
            gpu = gpus[local_rank % len(gpus)]
            tf.config.set_visible_devices(gpu, "GPU")
            tf.config.experimental.set_memory_growth(gpu, True)
        if os.environ.get("HOROVOD_SIZE", "1") == "1":
            return cls()
        # The others wait in silence while rank 0 runs Spark or writes a checkpoint.
        os.environ.setdefault("HOROVOD_STALL_CHECK_DISABLE", "1")
        import horovod.tensorflow as horovod

        horovod.init()
        return cls(horovod)

    def sum(self, tensor: Any) -> tf.Tensor:
        tensor = tf.convert_to_tensor(tensor)
        return self._hvd.allreduce(tensor, op=self._hvd.Sum) if self.size > 1 else tensor

    def sum_gradients(self, gradients: list[Any]) -> list[Any]:
        """Dense gradients travel as one buffer; of an id table, only the batch's rows travel."""
        if self.size == 1:
            return gradients
        dense = [g for g in gradients if not isinstance(g, tf.IndexedSlices)]
        fused = self.sum(tf.concat([tf.reshape(gradient, (-1,)) for gradient in dense], axis=0))
        pieces = iter(tf.split(fused, [gradient.shape.num_elements() for gradient in dense]))
        return [
            self._gather_rows(g)
            if isinstance(g, tf.IndexedSlices)
            else tf.reshape(next(pieces), g.shape)
            for g in gradients
        ]

    def adopt_first(self, variables: list[tf.Variable]) -> None:
        """Give every worker rank 0's values."""
        if self.size > 1:
            for number, variable in enumerate(variables):
                variable.assign(self._hvd.broadcast(variable, 0, name=f"variable{number}"))

    def share(self, message: str) -> str:
        """Rank 0's message, on every worker."""
        if self.size == 1:
            return message
        sent = np.frombuffer(message.encode() if self.rank == 0 else b"", np.uint8)
        return self._hvd.allgather(tf.constant(sent), name="message").numpy().tobytes().decode()

    def _gather_rows(self, gradient: tf.IndexedSlices) -> tf.IndexedSlices:
        # Gathering only copies bytes, so the ids can ride along as a column of floats.
        ids = tf.bitcast(gradient.indices, tf.float32)[:, None]
        rows = self._hvd.allgather(tf.concat([ids, gradient.values], axis=1))
        return tf.IndexedSlices(rows[:, 1:], tf.bitcast(rows[:, 0], tf.int32))


def started_by_horovodrun() -> bool:
    return "HOROVOD_RANK" in os.environ


def require_horovod() -> None:
    if importlib.util.find_spec("horovod") is None:
        raise LgfrError("More than one worker needs Horovod. Run `lgfr setup` once to build it.")


@contextmanager
def rendezvous(address: str) -> Iterator[int]:
    """Serve the workers' meeting point on one address (Horovod's own binds all); yield its port."""
    from horovod.runner.http.http_server import RendezvousHandler, RendezvousHTTPServer

    server = RendezvousHTTPServer((address, 0), RendezvousHandler, verbose=False)
    server.daemon_threads = True
    threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
    try:
        yield server.server_port
    finally:
        server.shutdown()
        server.server_close()


def worker_environment(rank: int, hosts: list[str], port: int, interface: str) -> dict[str, str]:
    """What horovodrun would tell a worker. `hosts` has each rank's address; they meet at 0's."""
    host, local_rank = hosts[rank], hosts[:rank].count(hosts[rank])
    across = [other for other in dict.fromkeys(hosts) if hosts.count(other) > local_rank]
    settings = {
        "HOSTNAME": host,
        "RANK": rank,
        "SIZE": len(hosts),
        "LOCAL_RANK": local_rank,
        "LOCAL_SIZE": hosts.count(host),
        "CROSS_RANK": across.index(host),
        "CROSS_SIZE": len(across),
        "CONTROLLER": "gloo",
        "CPU_OPERATIONS": "gloo",
        "GLOO_RENDEZVOUS_ADDR": hosts[0],
        "GLOO_RENDEZVOUS_PORT": port,
        "GLOO_IFACE": interface,
    }
    return {f"HOROVOD_{name}": str(value) for name, value in settings.items()}
