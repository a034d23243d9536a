"""Single measurements of the matrix. Each is made in a process of its own."""

import statistics
import time
import warnings
from typing import Any

import jax
import numpy as np
from jax import lax

import lwr_jax
from benchmarks.harness import Row, seconds
from lwr_jax.compiling import fast_jit

LEAST_SECONDS = 1.0


def backend() -> Row:
    return {"backend": jax.default_backend()}


def sweep(task: str, agent: str, seeds: int, episodes: int, settings: dict[str, Any], dtype: str) -> Row:
    """Steps a second of whole calls, less compilation. Short calls are repeated, for their median."""
    rates, compiling, spent = [], [], 0.0
    while spent < LEAST_SECONDS:
        began = time.perf_counter()
        run = lwr_jax.sweep(
            task, agent, seeds=seeds, episodes=episodes, settings=settings, dtype=dtype, evaluation_episodes=0
        )
        compiling.append(run.timing["compile"])
        spent += run.timing["training"]
        # The first call also traces the agent to learn its shapes.
        took = time.perf_counter() - began if rates else run.timing["training"]
        rates.append(run.steps.sum() / took)
    row = {"task": task, "agent": agent, "seeds": seeds, "episodes": episodes, **settings, "dtype": dtype}
    return row | {"steps/s": float(statistics.median(rates)), "compile s": compiling[0]}


def estimator(inputs: int, rows: int) -> Row:
    """The first `fit` compiles; the rates are of later calls."""
    from lwr_jax.sklearn import LWRRegressor

    rng = np.random.default_rng(0)
    xs = rng.uniform(-1, 1, (rows, inputs))
    ys = np.sin(3 * xs[:, 0]) * xs[:, 1] + rng.normal(0, 0.1, rows)
    model = LWRRegressor(random_state=0)
    first, again = (seconds(lambda: model.fit(xs, ys)) for _ in range(2))
    return {
        "inputs": inputs,
        "rows": rows,
        "fit s": again,
        "compile s": first - again,
        "predict rows/s": rows / seconds(lambda: model.predict(xs), 3),
        "partial_fit rows/s": rows / seconds(lambda: LWRRegressor().partial_fit(xs, ys), 3),
    }


def kohonen_maps(side: int, components: int, count: int = 2000) -> Row:
    """One pass of `kfm.write` is MiniSom's update: find the winner, pull its neighbourhood to the pattern."""
    from minisom import MiniSom

    from lwr_jax import kfm

    patterns = np.random.default_rng(0).uniform(0, 1, (count, components))
    theirs = MiniSom(side, side, components, sigma=3.0, learning_rate=0.5, random_seed=0)
    config = kfm.Config(rows=side, columns=side, passes=1, write_radius=1e-6)
    state = kfm.init(jax.random.key(0), config, components)
    write = fast_jit(lambda c, state, xs: lax.scan(lambda s, x: kfm.write(c, s, x, 0.5), state, xs)[0])
    ours = count / seconds(lambda: jax.block_until_ready(write(config, state, patterns)), 5)
    peer = count / seconds(lambda: theirs.train(patterns, count), 3)
    return {
        "work": f"map update, {side * side} neurons × {components}",
        "ours/s": ours,
        "peer": "MiniSom",
        "peer/s": peer,
    }


def environment_only(copies: int, steps: int = 4000) -> Row:
    """gymnax stepping Mountain Car with random actions and no learning, beside our sweep that learns."""
    with warnings.catch_warnings(action="ignore"):
        import gymnax

    task, parameters = gymnax.make("MountainCar-v0")

    def play(key: jax.Array) -> Any:
        def step(state: Any, draws: Any) -> tuple[Any, None]:
            return task.step(draws[0], state, draws[1], parameters)[1], None

        draws = jax.random.split(key, steps), jax.random.randint(key, (steps,), 0, 3)
        return lax.scan(step, task.reset(key, parameters)[1], draws)[0]

    batched, keys = jax.jit(jax.vmap(play)), jax.random.split(jax.random.key(0), copies)
    peer = copies * steps / seconds(lambda: jax.block_until_ready(batched(keys)), 5)
    ours = sweep("mountain-car", "lwr-paper-fixed", copies, 100, {}, "float32")["steps/s"]
    return {
        "work": f"Mountain Car, {copies} seeds",
        "ours/s": ours,
        "peer": "gymnax, no learning",
        "peer/s": peer,
    }
