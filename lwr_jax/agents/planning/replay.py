"""The transitions that an agent remembers. A full memory forgets first where it knows most."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from lwr_jax._xla.elementwise import computed_once
from lwr_jax.agents.numerics import mean, moments
from lwr_jax.loops import with_row

CELLS_PER_DEVIATION = 4
# Odd strides through the rows, each of which proposes one to overwrite.
STRIDES = (2654435761, 2246822519)
# Gain of the running average of an episode's steps. Less removes more noise, and blurs the dynamics more.
SMOOTHING = 0.2
# An ending is a goal if it pays more than so many usual steps would: the agent is better off for it.
STEPS_SAVED = 50


class Step(NamedTuple):
    """One transition, or many along a last axis."""

    observation: Array  # [observation]
    code: Array  # [code] the action, as a model sees it
    following: Array  # [observation]
    reward: Array  # []


class Replay(NamedTuple):
    """One row a transition, so that a step writes to one place."""

    rows: Array  # [capacity, column] the step, its running average, then terminated, gain, time and rank
    added: Array  # [] uint32 transitions ever added
    average: Array  # [column of a step] the running average of this episode's steps
    steps: Array  # [] taken in this episode


class Transitions(NamedTuple):
    """A replay's contents, with the samples on the last axis."""

    raw: Step
    averaged: Step  # obeys the same linear law as the raw steps, with less of a sensor's noise
    terminated: Array  # [sample] 0 or 1
    gain: Array  # [sample] of the average: 1 on an episode's first step, falling to `SMOOTHING`
    weight: Array  # [sample] 0 in an empty row, and falling from 1 with age
    crowding: Array  # [sample] how many samples share its neighbourhood and action

    @property
    def coverage(self) -> Array:
        """Weights [sample] under which each visited place counts alike, however often it was visited."""
        return self.weight / self.crowding

    @property
    def first(self) -> Array:
        """`weight`, but 0 for the steps that did not begin an episode."""
        return self.weight * (self.gain == 1)

    @property
    def going_on(self) -> Array:
        """`weight`, but 0 for the steps that terminated an episode."""
        return self.weight * (1 - self.terminated)

    @property
    def goals(self) -> Array:
        """1 [sample] for each step that ended an episode in a way worth reaching, and else 0."""
        return self.terminated * (self.raw.reward > STEPS_SAVED * self.reward_range[1])

    @property
    def reward_range(self) -> tuple[Array, Array, Array]:
        """The lowest, mean and highest reward [] of the steps after which an episode went on."""
        usual = mean(self.raw.reward[None], self.going_on)[0]
        rewards = jnp.where(self.going_on > 0, self.raw.reward, usual)
        return rewards.min(), jnp.clip(usual, rewards.min(), rewards.max()), rewards.max()


def empty(capacity: int, observations: int, codes: int) -> Replay:
    """Room for `capacity` transitions, whose observation and code have the given lengths."""
    size = 2 * observations + codes + 1
    return Replay(jnp.zeros((capacity, 2 * size + 4)), jnp.uint32(0), jnp.zeros(size), jnp.zeros(()))


def add(replay: Replay, step: Step, terminated: Array) -> Replay:
    """Remember a step. Call `begin` before an episode's first."""
    capacity, dtype = len(replay.rows), replay.rows.dtype
    slots = replay.added * jnp.array((1, *STRIDES), jnp.uint32) % capacity
    # One read for all: jax 0.12 splits a kernel whose loop has several independent reads of a large array.
    ranks = computed_once(replay.rows[slots, -1])
    slot, rank = slots[0], ranks[0]
    for other in range(1, len(slots)):
        better = (replay.added >= capacity) & (ranks[other] > rank)
        slot, rank = jnp.where(better, slots[other], slot), jnp.where(better, ranks[other], rank)
    raw, gain = jnp.hstack(step, dtype=dtype), jnp.maximum(1 / (replay.steps + 1), SMOOTHING)
    average = replay.average + gain * (raw - replay.average)
    row = jnp.hstack([raw, average, terminated, gain, replay.added, rank], dtype=dtype)
    return Replay(
        with_row(replay.rows, slot.astype(jnp.int32), row), replay.added + 1, average, replay.steps + 1
    )


def begin(replay: Replay) -> Replay:
    """Start an episode."""
    return replay._replace(average=jnp.zeros_like(replay.average), steps=jnp.zeros_like(replay.steps))


def recall(replay: Replay, observations: int) -> tuple[Replay, Transitions]:
    """The replay with its crowding counted afresh, and its contents. `observations` is their length."""
    columns, capacity, size = lax.optimization_barrier(replay.rows.T), len(replay.rows), len(replay.average)
    raw, averaged = (
        Step(
            part[:observations],
            part[observations : -observations - 1],
            part[-observations - 1 : -1],
            part[-1],
        )
        for part in (columns[:size], columns[size:-4])
    )
    terminated, gain, time, _ = columns[-4:]
    filled = (jnp.arange(capacity, dtype=jnp.uint32) < replay.added).astype(columns.dtype)
    weight = filled / (1 + jnp.abs(replay.added.astype(time.dtype) - time) / capacity) ** 2
    cell = jnp.zeros(capacity, jnp.uint32)
    places = raw.observation / moments(raw.observation, filled)[1][:, None] * CELLS_PER_DEVIATION
    for along in (*places, *(raw.code + 0.5)):
        cell = _hash(cell + jnp.floor(along).astype(jnp.int32).astype(jnp.uint32))
    cell %= capacity
    crowding = jnp.maximum(jnp.zeros_like(filled).at[cell].add(filled)[cell], 1)
    # A random rank within the cell, so that the last few samples of a crowded one are as safe as any.
    rank = crowding * (_hash(time.astype(jnp.uint32)) >> 16) / 2**16
    replay = replay._replace(rows=replay.rows.at[:, -1].set(rank))
    return replay, Transitions(raw, averaged, terminated, jnp.maximum(gain, SMOOTHING), weight, crowding)


def _hash(number: Array) -> Array:
    number = (number + 1) * jnp.uint32(STRIDES[0])
    number = (number ^ (number >> 15)) * jnp.uint32(STRIDES[1])
    return number ^ (number >> 13)
