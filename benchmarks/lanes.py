"""How busy the batched loop keeps its lanes, counted by running it on a CPU."""

import math
from typing import Any
from unittest import mock

import jax
import jax.numpy as jnp

import lwr_jax
from benchmarks.harness import Row
from lwr_jax._xla.batching import GATHERED_SHARE, gathered_when
from lwr_jax.sweeps import training
from lwr_jax.sweeps.design import DEFAULT_SEEDS
from lwr_jax.sweeps.engine import devices, programs


def occupancy(task: str, agent: str, seeds: int = DEFAULT_SEEDS, episodes: int | None = None) -> Row:
    """The share of lane-steps that belong to an episode, and the mean passes of the loop that plans."""
    passes = [0]

    @jax.custom_batching.custom_vmap
    def counted(due: Any) -> Any:
        return due

    @counted.def_vmap
    def count_batch(size: int, is_batched: Any, due: Any) -> Any:
        width = max(int(size * GATHERED_SHARE), 1)
        jax.debug.callback(lambda count: passes.append(math.ceil(count / width)), jnp.sum(due))
        return due, True

    layout = devices.lockstep_layout(tuple(jax.local_devices()[:1]), seeds, seeds)
    with (
        mock.patch.object(devices, "choose_layout", lambda *_: layout),
        mock.patch("lwr_jax.sweeps.engine.devices.worker_count", lambda: 1),
        mock.patch.object(training, "gathered_when", lambda due, *rest: gathered_when(counted(due), *rest)),
        mock.patch.object(
            programs.Program, "advance", autospec=True, side_effect=programs.Program.advance
        ) as calls,
    ):
        run = lwr_jax.sweep(
            task, agent, seeds=seeds, first_seed=10_000, episodes=episodes, evaluation_episodes=0
        )
    steps = calls.call_count * training.LOCKSTEP_STEPS
    rounds = steps / training.STEPS_BETWEEN_PLANS
    return {"useful": float(run.steps.sum() / (steps * seeds)), "passes": sum(passes) / rounds}
