"""What an agent that learns without a model makes of an observation."""

import abc
from typing import Any, ClassVar, NamedTuple, final

import jax.numpy as jnp
from jax import Array, lax

from lwr_jax.agents.numerics import inverse, product
from lwr_jax.config import Config, setting
from lwr_jax.envs.base import Box

# A bounded observation of up to this length is only scaled by its box.
MOST_SCALED = 4
ITERATIONS = 60
RIDGE = 0.5  # more prefers the directions of most variance to the slowest
DEVIATIONS = 3.0  # standard deviations to one unit of a feature


class Features(Config):
    """A map from observations to the numbers that an agent works with. It may learn, in a state."""

    pictured: ClassVar[tuple[str, int]] = ("first feature", 0)  # the component of `pattern` worth drawing

    @abc.abstractmethod
    def bounds(self, observations: Box) -> Box:
        """The range of `read`, given that of the `observations`. Raises `UsageError` if they do not suit."""

    def init(self, observations: Box) -> Any:
        """The state before anything is seen."""
        return None

    @abc.abstractmethod
    def read(self, state: Any, observation: Array) -> Array:
        """The features [feature] of `observation` [observation]."""

    def pattern(self, state: Any, observation: Array) -> Array:
        """The part [component] of a stored pattern that stands for `observation`. By default, `read`."""
        return self.read(state, observation)

    def observe(self, state: Any, observation: Array, first: bool) -> Any:
        """The state after seeing `observation` [observation], which may be the `first` of an episode."""
        return state

    def ready(self, state: Any) -> Array | bool:
        """Whether the features are final, so that an agent can learn on them."""
        return True

    def due(self, state: Any) -> Array | bool:
        """Whether to `refit`."""
        return False

    def refit(self, state: Any) -> Any:
        """The state with its final features."""
        return state


@final
class Unchanged(Features, tag="unchanged-features"):
    """The observation itself."""

    def bounds(self, observations: Box) -> Box:
        return observations

    def read(self, state: None, observation: Array) -> Array:
        return observation


class Survey(NamedTuple):
    """Sums over the observations so far, each less the very first."""

    origin: Array  # [observation]
    last: Array  # [observation]
    samples: Array  # []
    total: Array  # [observation]
    squares: Array  # [observation, observation]
    changes: Array  # [observation, observation] the squares of each step's change
    episodes: Array  # [] begun
    fitted: Array  # []


class Projection(NamedTuple):
    """Features are `axes` × (observation − `center`)."""

    center: Array  # [observation]
    axes: Array  # [feature, observation]
    survey: Survey | None  # None if the box gave the projection


@final
class SlowFeatures(Features, tag="slow-features"):
    """The linear combinations of the observation that change most slowly (slow feature analysis).

    They are found once, from the first episodes. A state changes slowly, whereas noise and echoes of the
    last action do not. A short observation with finite bounds is scaled by them instead.
    """

    components: int = setting(4, "most features", low=1, high=16)
    survey_episodes: int = setting(50, "episodes from which they are found", low=1)

    def _scaled(self, observations: Box) -> bool:
        return observations.bounded and len(observations.low) <= min(MOST_SCALED, self.components)

    def bounds(self, observations: Box) -> Box:
        count, reach = min(self.components, len(observations.low)), 1.0 if self._scaled(observations) else 2.0
        return Box((-reach,) * count, (reach,) * count)

    def init(self, observations: Box) -> Projection:
        if self._scaled(observations):
            low, high = observations.bounds("scaling")
            return Projection((high + low) / 2, jnp.diag(2 / (high - low)), None)
        size = len(observations.low)
        vector, matrix, zero = jnp.zeros(size), jnp.zeros((size, size)), jnp.zeros(())
        survey = Survey(vector, vector, zero, vector, matrix, matrix, jnp.int32(0), jnp.array(False))
        return Projection(vector, matrix[: self.components], survey)

    def read(self, state: Projection, observation: Array) -> Array:
        return (state.axes * (observation - state.center)[None]).sum(1)

    def observe(self, state: Projection, observation: Array, first: bool) -> Projection:
        if (old := state.survey) is None:
            return state
        origin = jnp.where(old.samples == 0, observation, old.origin)
        offset, change = (jnp.where(old.fitted, 0, observation - base) for base in (origin, old.last))
        changes = old.changes if first else old.changes + jnp.outer(change, change)
        squares = old.squares + jnp.outer(offset, offset)
        new = Survey(
            origin,
            observation,
            old.samples + 1,
            old.total + offset,
            squares,
            changes,
            old.episodes + first,
            old.fitted,
        )
        return state._replace(survey=new)

    def ready(self, state: Projection) -> Array | bool:
        return state.survey is None or state.survey.fitted

    def due(self, state: Projection) -> Array | bool:
        return state.survey is not None and ~state.survey.fitted & (
            state.survey.episodes >= self.survey_episodes
        )

    def refit(self, state: Projection) -> Projection:
        if (survey := state.survey) is None:
            return state
        mean, identity = survey.total / survey.samples, jnp.eye(len(state.center))
        covariance = survey.squares / survey.samples - jnp.outer(mean, mean)
        scale = jnp.sqrt(jnp.where(jnp.diag(covariance) > 0, jnp.diag(covariance), 1))
        covariance, changes = (
            part / jnp.outer(scale, scale) for part in (covariance, survey.changes / survey.samples)
        )
        # The ridge keeps directions of hardly any variance from passing for slow.
        changes += RIDGE * jnp.diag(jnp.maximum(jnp.diag(changes), 0.01 * jnp.diag(changes).mean() + 1e-6))
        slowness = product("ij,jk->ik", inverse(changes[None, ..., None])[0, ..., 0], covariance)

        def iterate(_: Array, axes: Array) -> Array:
            return _orthonormal(product("ij,fj->fi", slowness, axes), covariance + 1e-6 * identity)

        first = jnp.cos(
            jnp.outer(jnp.arange(len(state.axes)), jnp.arange(len(mean)) + 0.5) * jnp.pi / len(mean)
        )
        axes = lax.fori_loop(0, ITERATIONS, iterate, first)
        return Projection(
            survey.origin + mean, axes / (DEVIATIONS * scale)[None], survey._replace(fitted=jnp.array(True))
        )


def _orthonormal(rows: Array, metric: Array) -> Array:
    """Gram–Schmidt on `rows` [row, n], under the inner product of `metric` [n, n]."""
    for i in range(len(rows)):
        overlap = product("ri,i->r", rows[:i], product("ij,j->i", metric, rows[i]))
        row = rows[i] - product("r,ri->i", overlap, rows[:i])
        rows = rows.at[i].set(row / jnp.sqrt(jnp.abs((product("ij,j->i", metric, row) * row).sum()) + 1e-30))
    return rows
