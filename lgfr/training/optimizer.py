"""Adam, at a cost per step that does not depend on the size of the id tables."""

from __future__ import annotations

from typing import Any

from lgfr.models.backend import tf

_BETA1, _BETA2, _EPSILON = 0.9, 0.999, 1e-7  # Keras's


class Adam:
    """Dense weights get plain Adam. Of an id table, a step touches only its batch's rows.

    Plain Adam keeps moving a row for many steps after its gradient, until the momentum is spent.
    Here a row makes that whole move at once, and its second moment catches up on the decay of the
    steps that it sat out. It therefore travels about as far as under plain Adam.
    """

    def __init__(self, variables: list[tf.Variable], learning_rate: float) -> None:
        self.variables, self.learning_rate = variables, learning_rate
        self.steps = tf.Variable(0, dtype=tf.int64)
        # An id table needs no momentum, so its first slot holds each row's last step instead.
        self.first = [
            tf.Variable(tf.zeros(v.shape[0], tf.int64) if _is_table(v) else tf.zeros_like(v))
            for v in variables
        ]
        self.second = [tf.Variable(tf.zeros_like(variable)) for variable in variables]

    @property
    def state(self) -> list[tf.Variable]:
        return [self.steps, *self.first, *self.second]

    def apply(self, gradients: list[Any], scale: tf.Tensor) -> None:
        """Take one step along `scale` times the gradients."""
        step = self.steps.assign_add(1)
        decays = _BETA1 ** tf.cast(step, tf.float32), _BETA2 ** tf.cast(step, tf.float32)
        slots = zip(self.variables, gradients, self.first, self.second, strict=True)
        for variable, gradient, first, second in slots:
            if not _is_table(variable):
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
                    grad=gradient * scale,
                )
                continue
            rows, slot = tf.unique(gradient.indices)
            summed = tf.math.unsorted_segment_sum(gradient.values, slot, tf.size(rows)) * scale
            idle = tf.cast(step - tf.gather(first, rows), tf.float32)[:, None]
            moment = _BETA2**idle * tf.gather(second, rows) + (1 - _BETA2) * summed**2
            rate = self.learning_rate * tf.sqrt(1 - decays[1])
            variable.scatter_sub(
                tf.IndexedSlices(rate * summed / (tf.sqrt(moment) + _EPSILON), rows)
            )
            second.scatter_update(tf.IndexedSlices(moment, rows))
            first.scatter_update(tf.IndexedSlices(tf.fill(tf.shape(rows), step), rows))


def _is_table(variable: tf.Variable) -> bool:
    return variable.name.endswith("id_table:0")
