"""The default agent with no settings, and untuned `tiles`, on tasks that neither knows anything about."""

import sys
import time
from collections.abc import Callable
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

import lwr_jax
from benchmarks import harness
from benchmarks.held_out_tasks import (
    BallAndBeam,
    Crane,
    Docking,
    Ferry,
    Kiln,
    Lander,
    Quadrotor,
    Rover,
    SpringChain,
    Warehouse,
)
from benchmarks.references import Policy, dynamic_programming, mean_return, regulator
from benchmarks.user_tasks import Cliff, Maze, NoisyCar, PointMass
from lwr_jax import envs
from lwr_jax.presets import untuned
from lwr_jax.sweeps.preset import Preset
from lwr_jax.sweeps.statistics import interval

STARTS = 400
EPISODES = {"tiles": 500, "kfm": 3000, "kfm-paper": 3000}  # the default agent's are the case's


class Case(NamedTuple):
    task: envs.Environment
    episodes: int
    reference: Callable[[envs.Environment], Policy] | None = None


def _push_with_the_velocity(task: envs.Environment) -> Policy:
    return lambda observation: jnp.where(observation[1] > 0, 2, 0)


def _point_mass(task: PointMass) -> Policy:
    push = regulator(task.replace(discrete=False), np.repeat([1, 0.1], task.axes), 0.1)
    if not task.discrete:
        return push
    return lambda state: (
        jnp.clip(jnp.round(push(state)) + 1, 0, 2).astype(int) * 3 ** jnp.arange(task.axes)
    ).sum()


def _turn_and_drive(task: Rover) -> Policy:
    def policy(observation: Array) -> Array:
        (east, north), (cos, sin) = observation[4:] - observation[:2], observation[2:4]
        ahead, aside = east * cos + north * sin, north * cos - east * sin
        speed, turn = jnp.clip(4 * ahead, -1.5, 1.5), 3 * jnp.arctan(aside / (ahead + 1e-9))
        return jnp.stack([speed - turn, speed + turn])

    return policy


def _damp_the_swing(task: Crane) -> Policy:
    return lambda state: jnp.clip(jnp.round(state @ jnp.array([-1.2, 1, -2, 2, -0.6])) + 1, 0, 2).astype(int)


def _close_in(task: Docking) -> Policy:
    return lambda state: -0.5 * jnp.sign(state[:3]) * jnp.sqrt(jnp.abs(state[:3])) - state[3:]


CASES = {
    "puddle": Case(envs.PuddleWorld(), 200, dynamic_programming),
    "maze-1": Case(Maze(walls=1), 200, dynamic_programming),
    "maze-2": Case(Maze(walls=2), 200, dynamic_programming),
    "cliff": Case(Cliff(), 200, dynamic_programming),
    "car-process-1": Case(NoisyCar(process=0.01), 200, dynamic_programming),
    "car-process-5": Case(NoisyCar(process=0.05), 200, dynamic_programming),
    "car-sensor-1": Case(NoisyCar(sensor=0.01), 200, _push_with_the_velocity),
    "car-sensor-5": Case(NoisyCar(sensor=0.05), 200, _push_with_the_velocity),
    "lqr-2d-discrete": Case(PointMass(discrete=True), 200, _point_mass),
    **{f"lqr-{2 * axes}d": Case(PointMass(axes=axes), 30, _point_mass) for axes in (1, 2, 3, 4)},
    "swingup": Case(envs.CartPoleSwingUp(), 20),
    "mountain-car": Case(envs.MountainCar(), 200),
    "cartpole": Case(envs.CartPole(), 60),
    "acrobot": Case(envs.Acrobot(), 60),
    "pendulum": Case(envs.Pendulum(), 50),
    "mountain-car-continuous": Case(envs.MountainCarContinuous(), 50),
    "warehouse": Case(Warehouse(), 200, dynamic_programming),
    "kiln": Case(Kiln(), 50, dynamic_programming),
    "lander": Case(Lander(), 200, lambda task: dynamic_programming(task, envs.Box((-20, -110), (400, 20)))),
    "quadrotor": Case(
        Quadrotor(), 50, lambda task: regulator(task, [1, 1, 0.1, 0.05, 0.05, 0], 50, trim=4.905)
    ),
    "spring-chain": Case(
        SpringChain(), 50, lambda task: regulator(task, 1, 4e-5, scale=np.repeat([1e4, 1e-2], 8))
    ),
    "rover": Case(Rover(), 50, _turn_and_drive),
    "ferry": Case(Ferry(), 200, dynamic_programming),
    "ball-and-beam": Case(BallAndBeam(), 50, lambda task: regulator(task, [1e-4, 1e-6, 1e-6, 0], 0.05)),
    "crane": Case(Crane(), 50, _damp_the_swing),
    "docking": Case(Docking(), 50, _close_in),
}


def reference_return(case: Case) -> float | None:
    """The mean return of the case's reference, if it has one."""
    if case.reference is None:
        return None
    policy = case.reference(case.task)
    return float(mean_return(case.task, lambda _, observation: policy(observation), STARTS)(None))


def returns(case: Case, name: str, seeds: int, first_seed: int, episodes: int | None = None) -> np.ndarray:
    """Each seed's frozen mean return. The agent is passed as an object, so that no preset has a say."""
    preset = Preset(case.task, untuned.agents_for(case.task.spaces), 0, 0)
    agent, episodes = preset.agent(name), episodes or EPISODES.get(name, case.episodes)
    run = lwr_jax.sweep(
        case.task, agent, seeds=seeds, first_seed=first_seed, episodes=episodes, evaluation_episodes=0
    )
    score = mean_return(case.task, agent.greedy, STARTS)
    return np.array([score(run.state(seed)) for seed in range(seeds)])


def measure(task: str, agents: list[str], seeds: int, first_seed: int, episodes: int | None) -> harness.Row:
    case, began = CASES[task], time.process_time()
    row: harness.Row = {"task": task, "episodes": episodes or case.episodes}
    row["reference"] = best = reference_return(case)
    for name in agents:
        try:
            scores = returns(case, name, seeds, first_seed, episodes)
        except lwr_jax.UsageError:
            row[name] = "refused"
            continue
        row[name] = "{:.4g} [{:.4g}, {:.4g}]".format(*interval(scores, "median"))
        if name == agents[0]:
            row["worst seed"] = f"{scores.min():.4g}"
            row["within 30%"] = best and int((scores >= best - 0.3 * abs(best)).sum())
    print(row, file=sys.stderr, flush=True)
    return row | {"CPU seconds": time.process_time() - began}


def main() -> None:
    parser = harness.options(__doc__)
    parser.add_argument("--tasks", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--agents", nargs="+", default=["lwr", "tiles"])
    parser.add_argument("--episodes", type=int, help="in place of each task's and agent's own number")
    parser.add_argument("--seeds", type=int, default=16)
    parser.add_argument("--first-seed", type=int, default=10000)
    arguments = parser.parse_args()
    rows = [
        measure(task, arguments.agents, arguments.seeds, arguments.first_seed, arguments.episodes)
        for task in arguments.tasks
    ]
    harness.show(f"Medians over seeds of the frozen mean return on {STARTS} starts, with 95% intervals", rows)
    harness.save({"untuned": rows}, arguments.json)


if __name__ == "__main__":
    main()
