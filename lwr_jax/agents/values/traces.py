"""True online TD(λ) (van Seijen and Sutton 2014), for any value that is linear in its weights."""

from jax import Array

from lwr_jax.agents.values.base import Lesson


def true_online(
    weights: Array, trace: Array, gradient: Array, lesson: Lesson, alpha: Array | float, trace_decay: float
) -> tuple[Array, Array]:
    """New weights and dutch trace. `gradient` is that of the lesson's output, shaped like `weights`."""
    trace = lesson.discount * trace_decay * trace
    trace = trace + (1 - alpha * (trace * gradient).sum()) * gradient
    drift = (weights * gradient).sum() - lesson.expected
    return weights + alpha * ((lesson.target - lesson.expected) * trace - drift * gradient), trace
