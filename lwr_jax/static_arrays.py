"""Arrays as static settings: compared by value, and compiled in as constants."""

import dataclasses
import weakref
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

ARRAYS = (np.ndarray, jax.Array)


@dataclasses.dataclass(frozen=True)
class _Hashable:
    data: bytes = dataclasses.field(repr=False)
    dtype: np.dtype
    shape: tuple[int, ...]


# What each thawed array came from, by its id. It may have been narrowed to float32 on the way.
_origins: dict[int, _Hashable] = {}


def _frozen(value: Any) -> Any:
    if not isinstance(value, ARRAYS):
        return value
    array = np.asarray(value)
    return _origins.get(id(value)) or _Hashable(array.tobytes(), array.dtype, array.shape)


def _thawed(value: Any) -> Any:
    if not isinstance(value, _Hashable):
        return value
    # A JAX array can be indexed by a traced value, and a concrete one can still decide shapes.
    with jax.ensure_compile_time_eval():
        array = jnp.asarray(np.frombuffer(value.data, value.dtype).reshape(value.shape))
    _origins[id(array)] = value
    weakref.finalize(array, _origins.pop, id(array))
    return array


def register_with_static_arrays(cls: Any, dynamic: Sequence[str], static: Sequence[str]) -> None:
    """`jax.tree_util.register_dataclass`, for a class whose `static` fields may hold arrays."""

    def values(config: Any, names: Sequence[str]) -> tuple[Any, ...]:
        return tuple(_frozen(getattr(config, name)) for name in names)

    def flatten(config: Any) -> tuple[list[Any], Any]:
        children = [(jax.tree_util.GetAttrKey(name), getattr(config, name)) for name in dynamic]
        return children, values(config, static)

    def unflatten(fixed: Any, children: Any) -> Any:
        return cls(**dict(zip([*static, *dynamic], [*map(_thawed, fixed), *children], strict=True)))

    names = [*static, *dynamic]
    cls.__eq__ = lambda a, b: type(a) is type(b) and values(a, names) == values(b, names)
    cls.__hash__ = lambda config: hash(values(config, names))
    jax.tree_util.register_pytree_with_keys(cls, flatten, unflatten)
