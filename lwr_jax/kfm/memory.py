"""The map of a multi-winners KFM associative memory (Ikeya and Osana), and the fixing of its neurons.

Neurons lie on the last axis of every array, row after row, so one vector instruction serves many of them.
"""

from typing import NamedTuple, final

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.typing import ArrayLike

from lwr_jax import config as settings
from lwr_jax._xla.sums import sum_components
from lwr_jax.config import setting
from lwr_jax.errors import UsageError


@final
class Config(settings.Config, tag="kfm-memory"):
    """The memory. Distances are in the patterns' units, and the defaults suit components of order 1."""

    rows: int = setting(20, "rows of the map", low=1, high=1024)
    columns: int = setting(20, "columns of the map", low=1, high=1024)
    initial_spread: float = setting(0.05, "weights start uniform within ± this", low=0)

    similarity: str = setting("share", "u is eq. 1, or 1 − (distance / θd)²", choices=("share", "kernel"))
    tolerance: float = setting(0.1, "θd of eq. 2, or the kernel's radius", positive=True)
    threshold: float = setting(0.9, "least u of a winner", low=0, high=1)
    single_winner: bool = setting(False, "recall from the most similar neuron alone")
    fixed_only: bool = setting(True, "only fixed neurons can win a recall, once there are any")

    write_radius: float = setting(0.05, "θl: a neuron this near holds a pattern", positive=True)
    passes: int = setting(20, "T, the most passes of one write", low=1, high=10**4)
    write_rate: float = setting(1.0, "α₀ of eq. 9", low=0)
    initial_width: float = setting(3.0, "σi of eq. 8, in neurons", low=1e-3, high=1e6)
    final_width: float = setting(0.5, "σf of eq. 8, in neurons", low=1e-3, high=1e6)
    semi_fixing: float = setting(2.0, "ε of eq. 10, in neurons", low=1e-3, high=1e6)
    weight_limit: float = setting(3.0, "forgetting cannot push a weight beyond ± this", positive=True)


class State(NamedTuple):
    """The map's neurons."""

    weights: Array  # [component, neuron] W
    plasticity: Array  # [neuron] H of eq. 10: 0 if fixed, small if semi-fixed, 1 if free

    @property
    def fixed(self) -> Array:
        """[neuron] whether each is fixed."""
        return self.plasticity == 0

    @property
    def full(self) -> Array:
        """Every neuron is fixed, so nothing new can be stored."""
        return self.fixed.all(-1)


def init(key: Array, config: Config, components: int) -> State:
    """An empty map for patterns of `components` numbers.

    Args:
        key: draws the small first weights.
        config: the memory's settings.
        components: the length of a pattern.

    Returns:
        A map whose neurons are all free.
    """
    config = config.validated()
    components = settings.Allowed(low=1).convert("components", int, components)
    shape = (components, config.rows * config.columns)
    weights = config.initial_spread * jax.random.uniform(key, shape, minval=-1, maxval=1)
    return State(weights, jnp.ones_like(weights[0]))


def fix(config: Config, state: State, neuron: ArrayLike) -> State:
    """Step 6(e): freeze a neuron's weights, which semi-fixes those around it.

    Args:
        config, state: the memory's settings and its map.
        neuron: [] its number, counted row by row.

    Returns:
        The map with the new plasticities of eq. 10.
    """
    _check_size(config, state)
    if not isinstance(neuron, jax.core.Tracer):
        neuron = settings.Allowed(0, len(state.plasticity) - 1).convert("neuron", int, neuron)
    around = _plasticity(config, squared_map_distances(config, neuron, state.weights.dtype))
    return state._replace(plasticity=jnp.minimum(state.plasticity, around))


def semi_fix(config: Config, state: State, fixed: ArrayLike) -> State:
    """Make exactly the neurons in the mask `fixed` [neuron] the fixed ones, and work out eq. 10 afresh."""

    def spread_down(squared: Array) -> Array:
        row = jnp.arange(len(squared), dtype=squared.dtype)[:, None]
        return lax.map(lambda own: (squared + (row - own) ** 2).min(0), row[:, 0])

    _check_size(config, state)
    # A squared distance is a sum over the two axes, so the nearest is found one axis at a time.
    squared = jnp.where(fixed, 0, jnp.inf).astype(state.weights.dtype).reshape(config.rows, config.columns)
    return state._replace(plasticity=_plasticity(config, spread_down(spread_down(squared).T).T.ravel()))


def _plasticity(config: Config, squared_map_distance: Array) -> Array:
    """Eq. 10: H = tanh(d / ε)."""
    return jnp.tanh(jnp.sqrt(squared_map_distance) / config.semi_fixing)


def squared_distances(weights: Array, pattern: Array) -> Array:
    """‖X − Wᵢ‖² from `pattern` [component] to each neuron of `weights` [component, neuron], as [neuron]."""
    return sum_components(lambda total, weight, value: total + (value - weight) ** 2, weights, pattern)


def squared_map_distances(config: Config, neuron: ArrayLike, dtype: jnp.dtype) -> Array:
    """‖r − i‖² on the map from one neuron to each, as [neuron].

    It stays flat: XLA turns a reshape from [row, column] into a gather if `columns` is a power of two.
    """
    rows, columns = np.indices((config.rows, config.columns), dtype).reshape(2, -1)
    row, column = jnp.divmod(jnp.asarray(neuron, jnp.int32), config.columns)
    return (rows - row.astype(dtype)) ** 2 + (columns - column.astype(dtype)) ** 2


def _check_size(config: Config, state: State) -> None:
    if state.plasticity.shape != (config.rows * config.columns,):
        size = f"{config.rows}×{config.columns}"
        raise UsageError(f"the config's map is {size}, but the state has {state.plasticity.size} neurons")


def as_pattern(
    config: Config, state: State, values: ArrayLike, name: str, dtype: type | None = None
) -> Array:
    """`values` as an array [component] that suits the map."""
    _check_size(config, state)
    pattern = jnp.asarray(values, dtype or state.weights.dtype)
    if pattern.shape != state.weights.shape[:1]:
        raise UsageError(f"{name} must have the map's {len(state.weights)} components; got {pattern.shape}")
    return pattern
