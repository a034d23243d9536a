"""A block whose task runs in Python: the host steps the simulators, and the device the agents."""

import contextlib
import threading
import time
from collections.abc import Iterator

import jax
import jax.numpy as jnp
import numpy as np

from lwr_jax.sweeps import relay
from lwr_jax.sweeps.engine import programs
from lwr_jax.sweeps.engine.arrays import Arrays
from lwr_jax.sweeps.engine.blocks import Block, Group
from lwr_jax.sweeps.progress import Episode

# Threads that simulate at once spend more time passing Python's lock to each other than simulating.
_simulating = threading.Lock()


class SimulatedBlock(Block):
    """A simulator cannot be saved, so this yields each job's progress as its last episode ended."""

    def _run(
        self,
        program: programs.Program,
        stream: int,
        progress: Arrays,
        until: int,
        record: Arrays,
        into: np.ndarray,
        first: int,
    ) -> Iterator[Arrays]:
        from lwr_jax.envs.simulation import Simulation  # It imports Gymnasium.

        # On one device, the jobs are in the first lanes.
        task, count, episode = self.group.example.task, len(self.jobs), self.episodes(progress).copy()
        make = task.simulator_factory()
        if make is None or not (episode < until).any():
            return
        order, call = jax.device_put(self._order(until)), program.compiled
        saved = {name: np.array(array) for name, array in progress.items()}
        snapshot, copied = progress, time.perf_counter()
        progress = jax.tree.map(jnp.array, saved)  # A copy, since each call takes over its memory.
        size = len(task.spaces.observations.low)
        message = np.zeros((self.group.layout.width, size + 5), self.group.request.dtype)
        running, starting = np.zeros(count, bool), np.flatnonzero(episode < until)
        with contextlib.closing(Simulation(make, count, task.max_steps)) as simulation:
            while len(starting) or running.any():
                message = np.zeros_like(message)
                if len(starting):
                    seeds = [reset_seed(self._seeds[job], stream, episode[job]) for job in starting]
                    message[starting, :size], message[starting, -1] = (
                        simulation.reset(starting, seeds),
                        relay.BEGIN,
                    )
                    running[starting], ended = True, starting[:0]
                else:
                    actions = np.array(progress["action"])[:count]
                    with _simulating:
                        outcome = simulation.step(actions)
                    message[:count] = np.column_stack([*outcome, running * relay.STEP])
                    ended = np.flatnonzero(outcome.terminated | outcome.truncated)
                progress = call(order, progress, message)
                yield snapshot  # Another block can simulate while the device works on this one.
                if len(ended):
                    for name, array in saved.items():
                        array[ended] = np.asarray(progress[name])[ended]
                    for name in Episode._fields:
                        record[name][into[ended], episode[ended] - first] = saved[f"totals.{name}"][ended]
                    episode[ended], running[ended] = episode[ended] + 1, False
                starting = ended[episode[ended] < until]
                if time.perf_counter() - copied > programs.SECONDS_A_CALL:
                    snapshot, copied = {name: x.copy() for name, x in saved.items()}, time.perf_counter()
        yield saved


def reset_seed(seed: int, stream: int, episode: int) -> int:
    """What a simulator is seeded with for one episode, which then depends on nothing before it."""
    return int(np.random.SeedSequence([int(seed), stream, int(episode)]).generate_state(1)[0])


def make_block(group: Group, jobs: np.ndarray) -> Block:
    """The kind of block that the group's task needs."""
    return (SimulatedBlock if group.signature.simulated else Block)(group, jobs)
