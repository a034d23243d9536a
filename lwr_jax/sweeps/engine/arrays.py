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


def named(tree: Any, prefix: str = "") -> Arrays:
    """Each leaf under its path, with dots between the parts."""
    return {_name(path, prefix): leaf for path, leaf in jax.tree.leaves_with_path(tree)}


def pack(tree: Any, prefix: str = "") -> Arrays:
    """`named`, with random keys as their data."""
    return {name: jax.random.key_data(x) if _is_key(x) else x for name, x in named(tree, prefix).items()}


def unpack(arrays: Mapping[str, Any], like: Any, prefix: str = "") -> Any:
    """The inverse of `pack`, given a tree of the same structure and dtypes."""

    def restore(path: Any, leaf: Any) -> Any:
        array = arrays[_name(path, prefix)]
        return jax.random.wrap_key_data(array) if _is_key(leaf) else array

    return jax.tree.map_with_path(restore, like)


def under(arrays: Mapping[str, Any], prefix: str) -> Arrays:
    """The arrays of one subtree."""
    return {name: array for name, array in arrays.items() if name.partition(".")[0] == prefix}


def within(arrays: Mapping[str, Any], prefix: str) -> Arrays:
    """The arrays whose names start with `prefix` and a dot, under the rest of their names."""
    return {name[len(prefix) + 1 :]: array for name, array in arrays.items() if name.startswith(f"{prefix}.")}


def rows(arrays: Mapping[str, Any], index: Any) -> Arrays:
    """The same rows of each array, as NumPy."""
    return {name: np.asarray(array)[index] for name, array in arrays.items()}


def concatenate(parts: list[Arrays]) -> Arrays:
    """The rows of `parts`, which have the same names, one after another."""
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def size_in_bytes(arrays: Iterable[Any]) -> int:
    """Of all `arrays` together, which may be only shapes."""
    return sum(array.size * array.dtype.itemsize for array in arrays)
