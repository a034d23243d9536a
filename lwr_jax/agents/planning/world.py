"""A task's transitions, rewards and endings at every node of a lattice, estimated from remembered steps.

A step either follows the smooth model, with Gaussian noise, or is an exception to it, such as a move into a
wall. Exceptions, endings and the part of the reward that is not smooth are tallied on the lattice itself.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from lwr_jax.agents.numerics import mean
from lwr_jax.agents.planning import regression
from lwr_jax.agents.planning.chart import Chart
from lwr_jax.agents.planning.lattice import Lattice, spread
from lwr_jax.agents.planning.model import Model
from lwr_jax.agents.planning.replay import Transitions

# An exception misses the smooth model by this many deviations of the noise plus this share of the move.
NOISE_DEVIATIONS, MOVE_SHARE = 3.5, 0.5
# Pseudo-counts of "as the smooth model says". Smaller ones let a tally reach farther from its samples.
EXCEPTION_PRIOR, REWARD_PRIOR = 0.01, 0.1
# Where exceptions nearby pass the first figure, a cautious policy counts so many more against the step.
SUSPECT, SUSPICION = 0.003, 0.5
# The kernel's product over the axes stays above exp(−60), so that no count underflows in float32.
FAINTEST = 60.0
# A coarse lattice's nodes are far apart, so its tallies fade this many times faster from one to the next.
COARSE_DECAY = 2
# So many endings at one node count toward the last reward, so a sure goal outweighs a few crashes beside it.
FINAL_VOTES = 50


class Exceptions(NamedTuple):
    """The steps that the smooth model misses, by action and starting node."""

    chance: Array  # [choice, node]
    feared: Array  # [choice, node] the same, for a policy that mistrusts untried steps near exceptions
    hoped: Array  # [choice, node] the same, where they would help: a lucky slip or two is no way to travel
    offsets: Array  # [2, dimension, choice, node] from the smooth move: their mean, ∓ their deviation
    reward: Array  # [choice, node] what they add to the expected reward


class Arrivals(NamedTuple):
    """What happens on arriving at each node."""

    visits: Array  # [node] visited nodes nearby
    endings: Array  # [node] those at which an episode ended
    reward: Array  # [node] added to the smooth reward, if the episode goes on
    ending: Array  # [node] chance that it ends
    final_reward: Array  # [node] added to the smooth reward, if it ends


class Forecast(NamedTuple):
    """All that value iteration needs. Moves and noise are in the lattice's unit cube."""

    moves: Array  # [dimension, choice, node] a regular step's mean
    rewards: Array  # [choice, node]
    reward_range: Array  # [2] of the steps after which an episode went on
    process_noise: Array  # [dimension]
    sensor_noise: Array  # [dimension]
    exceptions: Exceptions | None  # None on a coarse lattice
    arrivals: Arrivals


def forecast(model: Model, seen: Transitions, chart: Chart, lattice: Lattice, codes: Array) -> Forecast:
    """Tabulate `model`, and how `seen` departs from it, for the actions of `codes` [code, choice]."""
    nodes = chart.observations(lattice.points())

    def at_nodes(code: Array) -> Array:
        extra = jnp.broadcast_to(code[:, None], (len(code), lattice.size))
        return model.predict(regression.design(model.fields, nodes, extra))

    effects, (lowest, _, highest) = jax.vmap(at_nodes, 1, 1)(codes), seen.reward_range
    exceptional = _exceptional(model, seen) * lattice.fine
    return Forecast(
        effects[:-1],
        effects[-1],
        jnp.stack([lowest, highest]),
        model.process_noise,
        model.sensor_noise,
        _exceptions(model, seen, exceptional, chart, lattice, codes) if lattice.fine else None,
        _arrivals(model, seen, exceptional, chart, lattice),
    )


def _exceptional(model: Model, seen: Transitions) -> Array:
    """Whether each step [sample] is an exception."""
    misses, noise = model.residuals[:-1], jnp.sqrt(model.process_noise**2 + 2 * model.sensor_noise**2)
    typical = jnp.sqrt(mean(model.moves**2, seen.coverage))[:, None] + 1e-6
    expected = typical * jnp.maximum(jnp.abs((model.moves - misses) / typical).max(0, keepdims=True), 1)
    return (jnp.abs(misses) > NOISE_DEVIATIONS * noise[:, None] + MOVE_SHARE * expected).any(0)


def _exceptions(
    model: Model, seen: Transitions, exceptional: Array, chart: Chart, lattice: Lattice, codes: Array
) -> Exceptions:
    choice = ((seen.raw.code[:, None] - codes[..., None]) ** 2).sum(0).argmin(0)
    cell = choice * lattice.size + lattice.nearest(chart.locate(seen.raw.observation))
    misses, surplus = model.residuals[:-1], (1 - seen.terminated) * model.residuals[-1]
    channels = jnp.stack(
        [~exceptional, exceptional, *(exceptional * x for x in (surplus, *misses, *misses**2))]
    )
    regular, exceptions, surplus, *sums = _nearby(lattice, cell, codes.shape[1], seen.weight, channels, 2)
    middle, square = jnp.split(jnp.stack(sums) / (exceptions + 1e-30)[None], 2)
    deviation = jnp.sqrt(jnp.maximum(square - middle**2, 0))
    alike = deviation.max(0) < 0.4 * jnp.abs(middle).max(0)  # as at a wall, and unlike random slips
    regular += EXCEPTION_PRIOR
    # The odds stand for the chance. A wall that held nine times in ten would be worth ten tries.
    odds, suspicion = exceptions / regular, SUSPICION * exceptions / (exceptions + SUSPECT) / regular
    return Exceptions(
        jnp.minimum(odds, 1),
        jnp.minimum(odds + alike * suspicion, 1),
        (exceptions / (regular + exceptions + 1)) ** 2,
        jnp.stack([middle - deviation, middle + deviation]),
        surplus / (regular + exceptions),
    )


def _arrivals(
    model: Model, seen: Transitions, exceptional: Array, chart: Chart, lattice: Lattice
) -> Arrivals:
    cell, surplus, ended = (
        lattice.nearest(chart.locate(seen.raw.following)),
        model.residuals[-1],
        seen.terminated,
    )
    channels = jnp.stack([1 - ended, ended, (1 - ended) * ~exceptional * surplus])
    passes, endings, going_on = _nearby(lattice, cell, 1, seen.weight, channels, 1)[:, 0]
    channels = jnp.stack([0 * ended, ended, ended * surplus])
    _, finals, final = _nearby(lattice, cell, 1, seen.weight, channels, FINAL_VOTES)[:, 0]
    visits = passes + endings
    return Arrivals(
        visits,
        endings,
        going_on / (passes + REWARD_PRIOR),
        endings / (visits + 1e-30),
        final / (finals + 1e-30),
    )


def _nearby(
    lattice: Lattice, cell: Array, tables: int, weight: Array, channels: Array, votes: float
) -> Array:
    """Sums [channel, table, node] of `channels` [channel, sample], by exp(−distance in nodes) from `cell`.

    The first two channels count the samples. Those of one node count for at most `votes`, or else a busy path
    would outvote the few samples beside it. Far from all samples, the nearest ones decide a ratio.
    """
    sums = (
        jnp.zeros((tables * lattice.size, len(channels)), weight.dtype)
        .at[cell]
        .add(channels.T * weight[:, None])
        .T
    )
    sums /= jnp.maximum((sums[0] + sums[1]) / votes, 1)[None]
    distance = jnp.abs(lattice.gaps()) * (lattice.side - 1) * (1 if lattice.fine else COARSE_DECAY)
    kernels = jnp.exp(-jnp.minimum(distance, FAINTEST / lattice.dimensions))
    return spread(sums.reshape(-1, lattice.size), kernels).reshape(len(channels), tables, -1)
