"""Adam, at a cost per step that does not depend on the size of the id tables."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from lgfr.models.backend import tf

_BETA1, _BETA2, _EPSILON = 0.9, 0.999, 1e-7  # Keras's


class Adam:
    """Dense weights get plain Adam. Of a table, a step touches only its batch's rows.

    Plain Adam keeps moving a row for many steps after its gradient, until the momentum is spent.
    Here a row makes that whole move at once, and its second moment catches up on the decay of the
    steps that it sat out. It therefore travels about as far as under plain Adam.
    """

    def __init__(
        self,
        variables: list[tf.Variable],
        learning_rate: float,
        weight_decay: float = 0,
        id_decay: float = 0,
        averaging: int = 1,
    ) -> None:
        self.variables, self.learning_rate = variables, learning_rate
        self.weight_decay, self.id_decay, self.averaging = weight_decay, id_decay, averaging
        self.means = [(v, tf.Variable(v)) for v in variables if averaging > 1 and not _is_table(v)]
        self.steps = tf.Variable(0, dtype=tf.int64)
        # An id table needs no momentum, so its first slot holds each row's last step instead.
        self.first = [
            tf.Variable(tf.zeros(v.shape[0], tf.int64) if _is_table(v) else tf.zeros_like(v))
            for v in variables
        ]
        self.second = [tf.Variable(tf.zeros_like(variable)) for variable in variables]

    @property
    def state(self) -> list[tf.Variable]:
        return [self.steps, *self.first, *self.second, *(mean for _, mean in self.means)]

    @contextmanager
    def averaged(self) -> Iterator[None]:
        """Within the block, dense weights are their moving means."""
        latest = [variable.numpy() for variable, _ in self.means]
        for variable, mean in self.means:
            variable.assign(mean)
        yield
        for (variable, _), values in zip(self.means, latest, strict=True):
            variable.assign(values)

    def apply(self, gradients: list[Any], scale: tf.Tensor) -> None:
        """Take one step along `scale` times the gradients."""
        step = self.steps.assign_add(1)
        decays = _BETA1 ** tf.cast(step, tf.float32), _BETA2 ** tf.cast(step, tf.float32)
        slots = zip(self.variables, gradients, self.first, self.second, strict=True)
        for variable, gradient, first, second in slots:
            if not _is_table(variable):
                gradient *= scale
                if self.weight_decay and len(variable.shape) > 1:
                    gradient += 2 * self.weight_decay * variable
                tf.raw_ops.ResourceApplyAdam(
                    var=variable.handle,
                    m=first.handle,
                    v=second.handle,
                    beta1_power=decays[0],
                    beta2_power=decays[1],
                    lr=self.learning_rate,
                    beta1=_BETA1,
                    beta2=_BETA2,
                    epsilon=_EPSILON,
                    grad=gradient,
                )
                continue
            rows, slot = tf.unique(gradient.indices)
            values = gradient.values
            if self.id_decay and is_id_table(variable):
                values += 2 * self.id_decay * tf.gather(variable, gradient.indices)
            summed = tf.math.unsorted_segment_sum(values, slot, tf.size(rows)) * scale
            idle = tf.cast(step - tf.gather(first, rows), tf.float32)[:, None]
            moment = _BETA2**idle * tf.gather(second, rows) + (1 - _BETA2) * summed**2
            rate = self.learning_rate * tf.sqrt(1 - decays[1])
            variable.scatter_sub(
                tf.IndexedSlices(rate * summed / (tf.sqrt(moment) + _EPSILON), rows)
            )
            second.scatter_update(tf.IndexedSlices(moment, rows))
            first.scatter_update(tf.IndexedSlices(tf.fill(tf.shape(rows), step), rows))
        for variable, mean in self.means:
            mean.assign_add(
                (variable - mean) / tf.cast(tf.minimum(step, self.averaging), "float32")
            )


def is_id_table(variable: tf.Variable) -> bool:
    """Whether a step reads one of its rows per rating."""
    return variable.name.endswith("id_table:0")


def _is_table(variable: tf.Variable) -> bool:
    return variable.name.endswith("_table:0")
