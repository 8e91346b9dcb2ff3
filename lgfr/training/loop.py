"""The one training loop, which every worker of every network runs."""

import math
import time
from typing import cast

import msgspec
import numpy as np

from lgfr.errors import Diverged
from lgfr.features.base import Batch, load_arrays, save_arrays
from lgfr.metrics import error_sums, pooled
from lgfr.models.backend import keras, tf
from lgfr.models.base import SAMPLE_ROWS
from lgfr.models.blocks.optimizer import Adam, is_id_table
from lgfr.models.network import LoopSettings, Network, compiled
from lgfr.training.batches import Shard
from lgfr.training.job import Epoch, Job, Progress
from lgfr.training.team import Team

_SECONDS_BETWEEN_REPORTS = 1.0


class Trainer:
    def __init__(self, job: Job, team: Team) -> None:
        self.job, self.team = job, team
        self.settings = LoopSettings.of(job.blueprint.values)
        self.shard = Shard(job.examples, job.blueprint.row_features, team.rank, team.size)
        keras.utils.set_random_seed(job.seed)
        self.network = cast(Network, job.blueprint.build())
        self.optimizer = Adam(
            self.network.trainable,
            self.settings.learning_rate,
            self.settings.weight_decay,
            self.settings.id_decay,
            self.settings.averaging,
        )
        self.state = [*self.network.variables.values(), *self.optimizer.state]
        self._compiled_step = compiled(self._step)
        self.progress = Progress()

    def run(self) -> None:
        """Train until validation stops improving; leave the best weights and their errors."""
        self.start()
        progress, settings = self.progress, self.settings
        while len(progress.epochs) < min(settings.epochs, progress.best_epoch + settings.patience):
            progress.epochs.append(self.epoch(len(progress.epochs)))
            if self.team.rank == 0:
                self._checkpoint()
        if self.team.rank == 0:
            self.network.set_weights(load_arrays(self.job.file("weights.npz")))
        self.team.adopt_first(list(self.network.variables.values()))
        progress.metrics = {split: self.score(split) for split in self.job.examples.held_out}
        self._report()

    def start(self) -> None:
        """Give all workers the same state: the last checkpoint's, or a fresh one."""
        checkpoint = self.job.file("checkpoint.npz")
        if self.team.rank == 0 and checkpoint.exists():
            saved = load_arrays(checkpoint)
            self.progress = msgspec.json.decode(saved["progress"].item(), type=Progress)
            for number, variable in enumerate(self.state):
                variable.assign(saved[str(number)])
        elif self.team.rank == 0:
            features = self.job.blueprint.row_features
            self.network.adapt(self.job.examples.load("train", features, SAMPLE_ROWS))
        self.team.adopt_first(self.state)
        shared = self.team.share(msgspec.json.encode(self.progress).decode())
        self.progress = msgspec.json.decode(shared, type=Progress)

    def epoch(self, number: int) -> Epoch:
        began = reported = time.perf_counter()
        progress, squared_error = self.progress, 0.0
        progress.steps, batches = self.shard.training(
            self.settings.batch_size, self.job.seed, number
        )
        for progress.step, batch in enumerate(batches, start=1):
            squared_error += self.step(batch)
            if not math.isfinite(squared_error):
                raise _diverged(number)
            if time.perf_counter() - reported > _SECONDS_BETWEEN_REPORTS:
                self._report()
                reported = time.perf_counter()
        rows = self.job.examples.rows("train")
        rate = rows / (time.perf_counter() - began)
        with self.optimizer.averaged():
            errors = self.score("validation") if self.job.examples.held_out else {}
        if not math.isfinite(errors.get("rmse", 0)):
            raise _diverged(number)
        train_rmse, seconds = math.sqrt(squared_error / rows), time.perf_counter() - began
        return Epoch(train_rmse, rate, seconds, errors.get("rmse"), errors.get("mae"))

    def score(self, split: str) -> dict[str, float]:
        scale = self.job.blueprint.scale
        sums = sum(
            error_sums(self.network.predict(batch), batch["rating"], scale)
            for batch in self.shard.scoring(split)
        )
        return pooled(*self.team.sum(sums).numpy())

    def step(self, batch: Batch) -> float:
        """Follow the mean squared error of all workers' rows together; return its sum."""
        return float(self._compiled_step(self.network.inputs(batch) | {"rating": batch["rating"]}))

    def _step(self, batch: Batch) -> tf.Tensor:
        with tf.GradientTape() as tape:
            errors = self.network.forward(batch, training=True) - batch["rating"]
            loss = tf.reduce_sum(tf.square(errors))
        trainable = self.network.trainable
        gradients = [  # the exchange needs shapes, which some gradients lose
            gradient
            if isinstance(gradient, tf.IndexedSlices)
            else tf.ensure_shape(gradient, v.shape)
            for gradient, v in zip(tape.gradient(loss, trainable), trainable, strict=True)
        ]
        rows = tf.cast(tf.size(errors), tf.float32)
        most = [self.settings.batch_size if is_id_table(v) else None for v in trainable]
        *gradients, loss, rows = self.team.sum_gradients([*gradients, loss, rows], [*most, 0, 0])
        self.optimizer.apply(gradients, scale=1 / rows)
        return loss

    def _checkpoint(self) -> None:
        # Killed between these writes, a run repeats the epoch and writes the same weights.
        if self.progress.best_epoch == len(self.progress.epochs):
            with self.optimizer.averaged():
                save_arrays(self.job.file("weights.npz"), self.network.get_weights())
        state = {str(number): variable.numpy() for number, variable in enumerate(self.state)}
        state["progress"] = np.array(msgspec.json.encode(self.progress))
        save_arrays(self.job.file("checkpoint.npz"), state)
        self._report()

    def _report(self) -> None:
        if self.team.rank == 0:
            self.job.report(self.progress)


def _diverged(epoch: int) -> Diverged:
    return Diverged(f"The loss stopped being finite in epoch {epoch + 1}. Lower --learning-rate.")
