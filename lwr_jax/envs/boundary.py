"""The one place where what tasks and agents exchange is checked, and given its usual type and shape.

`Environment` and `Agent` wrap their subclasses' methods with these, so they serve sweeps, adapters and a
user's own loop alike. Under `jit` they cost nothing.
"""

import functools
import inspect
import operator
from collections.abc import Callable
from typing import Any

import chex
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from lwr_jax.envs.types import Box, Outcome, Spaces
from lwr_jax.errors import UsageError

# Gymnasium and gymnax write the largest float32 for a missing bound.
UNBOUNDED = 1e30


def wrap_methods(cls: type, **wrappers: Callable[..., Any]) -> None:
    """Replace each named method or property of `cls` by `wrapper(original, self, ...)`, unless it is."""
    for name, wrapper in wrappers.items():
        original = inspect.getattr_static(cls, name)
        function = getattr(original, "fget", original)
        if not getattr(function, "checked", False) and not getattr(function, "__isabstractmethod__", False):
            setattr(cls, name, _wrapped(original, wrapper))


def _wrapped(original: Any, wrapper: Callable[..., Any]) -> Any:
    def method(self: Any, *arguments: Any, **named: Any) -> Any:
        bound = original.__get__(self, type(self)) if hasattr(original, "__get__") else original
        return wrapper(bound, self, *arguments, **named)

    is_method = callable(original)
    functools.update_wrapper(method, original if is_method else getattr(original, "fget", wrapper))
    method.checked = True  # type: ignore[attr-defined]
    return method if is_method else property(method)


def checked_spaces(spaces: Any) -> Spaces:
    """`spaces` in plain Python numbers. Its parts may be lists, arrays, or Gymnasium's or gymnax's spaces."""
    if not isinstance(spaces, tuple) or len(spaces) != 2:
        raise UsageError(
            f"spaces must be a property that gives Spaces(observations, actions); got {spaces!r}"
        )
    observations, actions = spaces
    if hasattr(actions, "low"):
        return Spaces(_box(observations, "observations"), _box(actions, "actions"))
    try:
        count = operator.index(actions.n if hasattr(actions, "n") else actions)
    except TypeError:
        count = 0
    if count < 1:
        raise UsageError(f"actions must be a whole number, at least 1, or a Box; got {actions!r}")
    return Spaces(_box(observations, "observations"), count)


def _box(box: Any, name: str) -> Box:
    try:
        ends = [np.asarray(end, float) for end in (box.low, box.high)]
    except jax.errors.TracerArrayConversionError:
        raise UsageError(
            f"the Box of the {name} depends on a traced value, such as a float setting; "
            "use plain numbers, or an int or tuple setting"
        ) from None
    except (AttributeError, TypeError, ValueError):
        raise UsageError(f"{name} must be a Box of numbers; got {box!r}") from None
    shape = getattr(box, "shape", max((end.shape for end in ends), key=len))
    if any(end.shape not in (shape, ()) for end in ends) or 0 in shape:
        raise UsageError(f"low and high of the {name} must have the same length; got {box!r}")
    low, high = (
        np.broadcast_to(np.where(abs(end) >= UNBOUNDED, np.copysign(np.inf, end), end), shape).ravel()
        for end in ends
    )
    if not (low <= high).all():
        at = np.argmin(low <= high)
        raise UsageError(
            f"the Box of the {name} has low {low[at]:g} and high {high[at]:g}; low must not exceed high"
        )
    return Box(tuple(low.tolist()), tuple(high.tolist()))


def checked_observation(observation: Any, box: Box | None = None) -> Array:
    """A vector of floats, which has as many values as `box` if that is given."""
    vector = _array(observation, float, "an observation")
    return _shaped(vector, (len(box.low) if box else vector.size,), "an observation, to match its Box,")


def checked_outcome(outcome: Any, box: Box | None = None) -> Outcome:
    """An `Outcome` of arrays: a vector, a float and three booleans."""
    if not isinstance(outcome, tuple) or len(outcome) != len(Outcome._fields):
        raise UsageError(f"a step's result must be an Outcome({', '.join(Outcome._fields)})")
    scalars = zip(outcome[1:], (float, bool, bool, bool), Outcome._fields[1:], strict=True)
    return Outcome(
        checked_observation(outcome[0], box),
        *(_shaped(_array(value, kind, name), (), name) for value, kind, name in scalars),
    )


def checked_action(action: Any, actions: int | Box) -> Array:
    """An int32 scalar for discrete `actions`, or else a vector of floats."""
    if isinstance(actions, Box):
        return _shaped(_array(action, float, "an action"), (len(actions.low),), "an action")
    if jnp.issubdtype(_array(action, None, "an action").dtype, jnp.floating):
        raise UsageError(
            "the task's actions are discrete, and the agent chose a float; cast it to an integer"
        )
    return _shaped(_array(action, jnp.int32, "an action"), (), "an action")


def checked_pair(result: Any, method: str, parts: str) -> tuple[Any, Any]:
    """`result`, if it has the two `parts` that `method` must return."""
    if not isinstance(result, tuple | list) or len(result) != 2:
        raise UsageError(f"{method} must return two things: {parts}")
    return result[0], result[1]


def checked_metrics(metrics: Any) -> dict[str, Array]:
    """Names mapped to float scalars."""
    if not isinstance(metrics, dict) or not all(isinstance(name, str) for name in metrics):
        raise UsageError("episode_metrics must return a dict of names and numbers")
    return {name: _shaped(_array(value, float, name), (), name) for name, value in metrics.items()}


def promoted(before: Any, after: Any, whose: str) -> Any:
    """The state `after`, in types that also hold `before`, such as float where a start was the integer 0."""

    def promote(old: Array, new: Array) -> Array:
        return new if old.dtype == new.dtype else new.astype(jnp.promote_types(old.dtype, new.dtype))

    return jax.tree.map(promote, *_alike(before, after, whose))


def conformed(before: Any, after: Any, whose: str) -> Any:
    """The state `after`, in the types of `before`, as a compiled loop needs."""

    def conform(old: Array, new: Array) -> Array:
        if old.dtype != new.dtype and jnp.promote_types(old.dtype, new.dtype) != old.dtype:
            raise UsageError(
                f"{whose} state changes type from {old.dtype} to {new.dtype}; start it as the latter"
            )
        return new if old.dtype == new.dtype else new.astype(old.dtype)

    return jax.tree.map(conform, *_alike(before, after, whose))


def _alike(before: Any, after: Any, whose: str) -> tuple[Any, Any]:
    before, after = (
        jax.tree.map(
            lambda leaf: (
                leaf
                if isinstance(leaf, Array | jax.ShapeDtypeStruct)
                else _array(leaf, None, f"{whose} state")
            ),
            tree,
        )
        for tree in (before, after)
    )
    old: object = jax.tree.structure(before)
    if old != (new := jax.tree.structure(after)):
        raise UsageError(f"{whose} state must keep its structure, but changes from {old} to {new}")
    for (path, first), second in zip(jax.tree.leaves_with_path(before), jax.tree.leaves(after), strict=True):
        _check_shape(second, first.shape, f"{whose} state{jax.tree_util.keystr(path)}, as at its start,")
    return before, after


def _array(value: Any, kind: Any, name: str) -> Array:
    try:
        return jnp.asarray(value, kind)
    except (TypeError, ValueError):
        raise UsageError(
            f"{name} must be a number or an array of them; got a {type(value).__name__}"
        ) from None


def _shaped(array: Array, shape: tuple[int, ...], name: str) -> Array:
    if array.shape != shape and array.size == np.prod(shape):
        array = array.reshape(shape)
    _check_shape(array, shape, name)
    return array


def _check_shape(array: Array, shape: tuple[int, ...], name: str) -> None:
    try:
        chex.assert_shape(array, shape)
    except AssertionError:
        raise UsageError(f"{name} must have shape {shape}; got {array.shape}") from None
