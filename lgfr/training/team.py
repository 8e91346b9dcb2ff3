"""The workers of one training, joined by Horovod. No other module imports it."""

import importlib.util
import os
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np

from lgfr.errors import LgfrError
from lgfr.models.backend import tf

_ID_BASE = 1 << 16  # an id travels as two digits, which float32 holds exactly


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
        cores = sorted(os.sched_getaffinity(0))
        threads = int(os.environ.get("LGFR_THREADS") or max(len(cores) // local_size, 1))
        if "LGFR_THREADS" not in os.environ and 1 < local_size <= len(cores):
            # Left to roam, Horovod's busy thread keeps pushing two workers onto one core.
            os.sched_setaffinity(0, cores[local_rank * threads :][:threads])
        tf.config.threading.set_intra_op_parallelism_threads(threads)
        tf.config.threading.set_inter_op_parallelism_threads(min(threads, 4))
        if gpus := tf.config.list_physical_devices("GPU"):
            gpu = gpus[local_rank % len(gpus)]
            tf.config.set_visible_devices(gpu, "GPU")
            tf.config.experimental.set_memory_growth(gpu, True)
        if os.environ.get("HOROVOD_SIZE", "1") == "1":
            return cls()
        # The others wait in silence while rank 0 runs Spark or writes a checkpoint.
        os.environ.setdefault("HOROVOD_STALL_CHECK_DISABLE", "1")
        import horovod.tensorflow as horovod

        with ThreadPoolExecutor(1, initializer=_yield_to_training) as starter:
            starter.submit(horovod.init).result()
        return cls(horovod)

    def sum(self, tensor: Any) -> tf.Tensor:
        tensor = tf.convert_to_tensor(tensor)
        return self._hvd.allreduce(tensor, op=self._hvd.Sum) if self.size > 1 else tensor

    def sum_gradients(self, gradients: list[Any], most_rows: list[int | None]) -> list[Any]:
        """All gradients travel in one buffer, since each exchange makes every worker wait.

        Of a table only the batch's rows travel. If they are at most `most_rows`, each worker's go
        into its own stretch of the buffer, whose rest is zeros for row 0, which they leave alone.
        Without such a bound they are gathered apart.
        """
        if self.size == 1:
            return gradients
        summed, sent = list(gradients), {}
        for number, (gradient, most) in enumerate(zip(gradients, most_rows, strict=True)):
            if not isinstance(gradient, tf.IndexedSlices):
                sent[number] = gradient
            elif most:
                sent[number] = self._in_own_stretch(gradient, most)
            else:
                summed[number] = _as_slices(self._hvd.allgather(_with_ids(gradient)))
        fused = self.sum(tf.concat([tf.reshape(part, (-1,)) for part in sent.values()], axis=0))
        pieces = tf.split(fused, [part.shape.num_elements() for part in sent.values()])
        for (number, part), piece in zip(sent.items(), pieces, strict=True):
            total = tf.reshape(piece, part.shape)
            is_table = isinstance(gradients[number], tf.IndexedSlices)
            summed[number] = _as_slices(total) if is_table else total
        return summed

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

    def _in_own_stretch(self, gradient: tf.IndexedSlices, most_rows: int) -> tf.Tensor:
        rows = _with_ids(gradient)
        before, total = self.rank * most_rows, self.size * most_rows
        rows = tf.pad(rows, [[before, total - before - tf.shape(rows)[0]], [0, 0]])
        return tf.ensure_shape(rows, (total, gradient.values.shape[1] + 2))


def _yield_to_training() -> None:
    """Threads that this one starts keep their fair share of a core, but interrupt no other.

    Horovod's would otherwise break into a step every millisecond, to ask for work.
    """
    with suppress(OSError):  # some sandboxes have only one policy
        os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))


def _with_ids(gradient: tf.IndexedSlices) -> tf.Tensor:
    ids = tf.stack([gradient.indices // _ID_BASE, gradient.indices % _ID_BASE], axis=1)
    return tf.concat([tf.cast(ids, tf.float32), gradient.values], axis=1)


def _as_slices(rows: tf.Tensor) -> tf.IndexedSlices:
    high, low = tf.unstack(tf.cast(rows[:, :2], tf.int32), axis=1)
    return tf.IndexedSlices(rows[:, 2:], high * _ID_BASE + low)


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
