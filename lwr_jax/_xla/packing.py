"""Pass a tree of many arrays to a compiled function as few: each argument and result costs a microsecond."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

# Leaves with more elements than this stay apart, since copying them would cost more than passing them.
LARGEST_PACKED = 2000


class Layout(NamedTuple):
    """How one kind of tree is packed. It is hashable, and needs 64-bit types to be enabled."""

    structure: Any
    leaves: tuple[tuple[tuple[int, ...], np.dtype], ...]

    @staticmethod
    def of(tree: Any) -> "Layout":
        """The layout of `tree`, whose leaves are arrays of floats, booleans or 32-bit integers."""
        leaves, structure = jax.tree.flatten(tree)
        return Layout(structure, tuple((leaf.shape, np.dtype(leaf.dtype)) for leaf in leaves))

    def pack(self, tree: Any) -> list[Array]:
        """One float64 array, which holds each small leaf exactly, and then the large leaves."""
        leaves = jax.tree.leaves(tree)
        small = [jnp.ravel(leaf).astype(np.float64) for leaf in leaves if leaf.size <= LARGEST_PACKED]
        # A CPU would concatenate them with a search for the source of each element.
        packed, start = jnp.zeros(sum(map(len, small)), np.float64), 0
        for part in small:
            packed, start = lax.dynamic_update_slice(packed, part, (start,)), start + len(part)
        return [packed, *(leaf for leaf in leaves if leaf.size > LARGEST_PACKED)]

    def unpack(self, arrays: Sequence[Array]) -> Any:
        """The tree that `pack` was given."""
        large, start, leaves = iter(arrays[1:]), 0, []
        for shape, dtype in self.leaves:
            if (size := math.prod(shape)) > LARGEST_PACKED:
                leaves.append(next(large))
            else:
                leaves.append(arrays[0][start : start + size].reshape(shape).astype(dtype))
                start += size
        return jax.tree.unflatten(self.structure, leaves)
