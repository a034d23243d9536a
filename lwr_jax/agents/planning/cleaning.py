"""Choosing and weighting the samples of a smooth model, so that walls and noisy sensors do not bend it."""

from collections.abc import Callable
from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from lwr_jax.agents.numerics import draw_evenly, mean, moments, product, robust_deviation
from lwr_jax.agents.planning import regression
from lwr_jax.agents.planning.replay import SMOOTHING, Step, Transitions

# The share of its variance that a move's error keeps in the running average, by where the noise enters.
KEPT_OF_PROCESS, KEPT_OF_SENSOR = SMOOTHING / (2 - SMOOTHING), SMOOTHING**2 / (2 - SMOOTHING)
SURVEY_SAMPLES = 2048


class Cleaned(NamedTuple):
    """Samples that are fit to learn from."""

    steps: Step  # raw, or averaged if the sensors are noisy
    weight: Array  # [sample]
    regularity: Array  # [sample] from 1 for a move that follows a linear law to 0 for one far from it
    sensor_share: Array  # [coordinate] of the variance of a raw move's error


def clean(seen: Transitions, moves_of: Callable[[Step], Array]) -> Cleaned:
    """The samples from which to learn the moves [coordinate, sample] that `moves_of` finds in steps.

    A regression on noisy observations learns that everything drifts back to the mean, which hides the effect
    of the actions. The running average of the steps cancels most of such noise, but less of any other kind.
    That is both the test for it and the cure.
    """
    survey = draw_evenly(seen.coverage, SURVEY_SAMPLES)
    center, scale = moments(seen.raw.observation, seen.coverage)

    def features(steps: Step) -> Array:
        z = (steps.observation - center[:, None]) / scale[:, None]
        return jnp.concatenate([z, steps.code, jnp.ones_like(z[:1])])

    def misses(steps: Step, law: Array) -> Array:
        return moves_of(steps) - product("of,fs->os", law, features(steps))

    raw, averaged = (Step(*(part[..., survey] for part in steps)) for steps in (seen.raw, seen.averaged))
    everywhere = jnp.ones_like(raw.reward)
    floor = 0.1 * jnp.sqrt(mean(moves_of(raw) ** 2, everywhere)) + 1e-12

    def regularity(miss: Array, deviation: Array) -> Array:
        return 1 / (1 + jnp.minimum(((miss / (3 * deviation + floor)[:, None]) ** 4).sum(0), 1e6))

    def refit(_: Array, carry: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        law = regression.fit_linear(features(raw), moves_of(raw), carry[0])
        deviation = robust_deviation(misses(raw, law), everywhere)
        return regularity(misses(raw, law), deviation), law, deviation

    blank = jnp.zeros((len(floor), len(features(raw))), floor.dtype)
    _, law, deviation = lax.fori_loop(0, 4, refit, (everywhere, blank, floor))
    regular = regularity(misses(seen.raw, law), deviation)

    settled = (seen.gain[survey] <= SMOOTHING) * everywhere
    averaged_law = regression.fit_linear(features(averaged), moves_of(averaged), settled)
    before, after = (mean(misses(steps, averaged_law) ** 2, settled) for steps in (raw, averaged))
    share = jnp.clip((KEPT_OF_PROCESS - after / (before + 1e-30)) / (KEPT_OF_PROCESS - KEPT_OF_SENSOR), 0, 1)
    # Averaging also cancels the quick swings that a linear law misses, but those misses have heavy tails.
    normal = deviation**2 > 0.7 * before
    noisy = ((share > 0.6) & normal & (deviation > 2 * floor)).any() & (settled.mean() > 0.3)
    # Many exceptions in one place, such as an episode spent against a wall, count as one.
    regular = regular / (1 + seen.crowding * (1 - regular) ** 2)
    weight = seen.weight * jnp.where(noisy, (SMOOTHING / seen.gain) ** 2, 1)
    steps = Step(*(jnp.where(noisy, *parts) for parts in zip(seen.averaged, seen.raw, strict=True)))
    return Cleaned(steps, weight, jnp.where(noisy, 1, regular), noisy * share)
