"""Pytrees as flat dicts of plain arrays, the form in which the host moves and saves them."""

from collections.abc import Iterable, Mapping
from typing import Any

import jax
import numpy as np

Arrays = dict[str, Any]


def _is_key(leaf: Any) -> bool:
    return jax.dtypes.issubdtype(leaf.dtype, jax.dtypes.prng_key)


def _name(path: Any, prefix: str) -> str:
    return ".".join(filter(None, [prefix, jax.tree_util.keystr(path, simple=True, separator=".")]))


def pack(tree: Any, prefix: str = "") -> Arrays:
    leaves = {_name(path, prefix): jax.numpy.asarray(leaf) for path, leaf in jax.tree.leaves_with_path(tree)}
    return {name: jax.random.key_data(leaf) if _is_key(leaf) else leaf for name, leaf in leaves.items()}


def unpack(arrays: Mapping[str, Any], like: Any, prefix: str = "") -> Any:
    """The inverse of `pack`, given a tree of the same structure and dtypes."""

    def restore(path: Any, leaf: Any) -> Any:
        array = arrays[_name(path, prefix)]
        return jax.random.wrap_key_data(array) if _is_key(leaf) else array

    return jax.tree.map_with_path(restore, like)


def under(arrays: Mapping[str, Any], prefix: str) -> Arrays:
    """The arrays of one subtree."""
    return {name: array for name, array in arrays.items() if name.partition(".")[0] == prefix}


def rows(arrays: Mapping[str, Any], index: Any) -> Arrays:
    return {name: np.asarray(array)[index] for name, array in arrays.items()}


def concatenate(parts: list[Arrays]) -> Arrays:
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def size_in_bytes(arrays: Iterable[Any]) -> int:
    return sum(array.size * array.dtype.itemsize for array in arrays)
