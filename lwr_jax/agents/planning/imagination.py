"""Rollouts of an actor in a learnt model, written so that their returns can be differentiated."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from lwr_jax.agents.numerics import draw_evenly, extent, mean, moments, product
from lwr_jax.agents.planning import regression
from lwr_jax.agents.planning.actions import Actions
from lwr_jax.agents.planning.endings import Endings, fit_endings
from lwr_jax.agents.planning.model import Model
from lwr_jax.agents.planning.regression import Coefficients
from lwr_jax.agents.planning.replay import Step, Transitions
from lwr_jax.agents.planning.reward import Reward

MARGIN = 0.1  # share of the visited range by which the models are extrapolated; past it they are constant
ACTION_NOISE = 0.1  # on the actor's output, so that it does not come to rely on exact actions
# An imagined step stands for enough real ones to move the fastest observation by this many deviations.
LEAST_MOVE, LONGEST_STRIDE = 0.12, 20.0
USUAL_AUTHORITY = 0.2  # see `Simulator.gentleness`
# On the gradient of one rollout's return by its standardised state, which explodes where a task is unstable.
GRADIENT_LIMIT = 3.0


class Simulator(NamedTuple):
    """The learnt task."""

    model: Model
    reward: Reward
    endings: Endings
    actions: Actions
    bounds: Array  # [2, observation, 1] within which the models are trusted
    reward_range: Array  # [2] of the steps after which an episode went on
    reward_scale: Array  # []
    stride: Array  # [] real steps to an imagined one
    authority: Array  # [] deviations by which an action can move the observation that it moves most
    home: Array  # [observation] where episodes start, on average
    homing: Array  # [] the reward that is lost far from there

    @property
    def gentleness(self) -> Array:
        """A factor [] on changes to the actor, below 1 where a small action does much."""
        return jnp.minimum(USUAL_AUTHORITY / (self.authority + 1e-30), 1)


class Rollouts(NamedTuple):
    """Imagined episodes of equal length, which go on past their endings."""

    observations: Array  # [observation, step + 1, rollout]
    outputs: Array  # [step + 1, output, rollout] of the actor
    rewards: Array  # [step, rollout] expected, for each real step
    endings: Array  # [step, rollout] chance that the episode ends with this step


def simulator(model: Model, reward: Reward, seen: Transitions, actions: Actions) -> Simulator:
    """Complete `model`, whose coordinates are the observations, and `reward` with what else `seen` says."""
    low, high = extent(seen.raw.following, seen.weight)
    bounds = jnp.stack([low - MARGIN * (high - low), high + MARGIN * (high - low)])[..., None]
    lowest, usual, highest = seen.reward_range
    # The last reward is paid once, so it weighs little against the others.
    endings = fit_endings(model.fields, seen)
    scale = jnp.maximum(
        moments(seen.raw.reward[None], seen.going_on)[1][0], 0.02 * jnp.abs(endings.reward_range).max()
    )
    signal = jnp.maximum(mean(model.moves**2, seen.coverage) - 2 * model.sensor_noise**2, 0)
    fastest = (jnp.sqrt(signal) / model.fields.scale).max()
    stride = jnp.clip(LEAST_MOVE / (fastest + 1e-30), 1, LONGEST_STRIDE)
    some = seen.raw.observation[:, draw_evenly(seen.coverage, 256)]
    pushes = jnp.cos(jnp.outer(jnp.arange(actions.code_size) + 1.0, jnp.arange(256.0) ** 2))
    forth, back = (model.predict(regression.design(model.fields, some, sign * pushes)) for sign in (1, -1))
    authority = (jnp.sqrt(((forth - back) ** 2).mean(1) / 2) / model.fields.scale).max()
    # A reward for mere survival has no gradient where the agent is safe, and lets it drift until it is not.
    homing = jnp.where((lowest > 0.9 * highest) & (lowest > 0), usual, 0)
    home = mean(seen.raw.observation, seen.first)
    reward_range = jnp.stack([lowest, highest])
    return Simulator(
        model, reward, endings, actions, bounds, reward_range, scale, stride, authority, home, homing
    )


def imagine(task: Simulator, actor: Coefficients, starts: Array, steps: int, key: Array) -> Rollouts:
    """Follow `actor`, which shares the model's fields, for `steps` from `starts` [observation, rollout]."""
    model, (low, high), count = task.model, task.bounds, len(starts)
    scale = model.fields.scale[:, None]
    shape = (steps + 1, count + len(actor.shared), starts.shape[1])
    noise = jax.random.uniform(key, shape, starts.dtype, -(3**0.5), 3**0.5)

    def step(observation: Array, noise: Array) -> tuple[Array, Any]:
        observation = scale * _with_clipped_gradient(observation / scale, GRADIENT_LIMIT / starts.shape[1])
        trusted = jnp.clip(observation, low, high)
        at = regression.design(model.fields, trusted)
        output = regression.predict(model.fields, actor, at)
        code = _code(task.actions, output, noise[count:], ACTION_NOISE * task.gentleness)
        effect = model.predict(regression.design(model.fields, trusted, code)._replace(shares=at.shares))
        move = task.stride * effect + task.stride**0.5 * model.process_noise[:, None] * noise[:count]
        return jnp.clip(observation + move, low - 2 * scale, high + 2 * scale), (observation, output, code)

    _, (observations, outputs, codes) = lax.scan(step, starts, noise)
    observations, codes = observations.swapaxes(0, 1), codes.swapaxes(0, 1)
    trusted = jnp.clip(observations, low[..., None], high[..., None])
    before, taken, after = (x.reshape(len(x), -1) for x in (trusted[:, :-1], codes[:, :-1], trusted[:, 1:]))
    real_steps = Step(before, taken, before + (after - before) / task.stride, before[0])
    rewards = task.reward.predict(real_steps).reshape(steps, -1)
    arrivals = regression.design(model.fields, observations.reshape(count, -1))
    ending, final_reward = (part.reshape(steps + 1, -1)[1:] for part in task.endings.predict(arrivals))
    away = (((observations[:, 1:] - task.home[:, None, None]) / scale[..., None]) ** 2).mean(0)
    # A model that is extrapolated far past the best reward ever seen would be believed, and exploited.
    rewards = jnp.minimum(rewards, task.reward_range[1] + 0.5 * task.reward_scale)
    rewards -= task.homing * away / (1 + away)
    return Rollouts(observations, outputs, (1 - ending) * rewards + final_reward / task.stride, ending)


@jax.custom_vjp
def _with_clipped_gradient(x: Array, limit: float) -> Array:
    """`x` [n, rollout]. In the backward pass, each rollout's gradient is cut to a length of `limit`."""
    return x


_with_clipped_gradient.defvjp(
    lambda x, limit: (x, limit),
    lambda limit, g: (g * jnp.minimum(1, limit / (jnp.sqrt((g**2).sum(0, keepdims=True)) + 1e-30)), None),
)


def _code(actions: Actions, output: Array, noise: Array, noise_size: Array) -> Array:
    """A discrete action is drawn, and takes the gradient of the softmax (the straight-through estimator)."""
    if not actions.discrete:
        return jnp.tanh(output + noise_size * noise)
    soft = jax.nn.softmax(output, 0)
    hard = jax.nn.one_hot((output + noise).argmax(0), len(output), dtype=soft.dtype, axis=0)
    return product("ac,as->cs", actions.codes, soft + lax.stop_gradient(hard - soft))
