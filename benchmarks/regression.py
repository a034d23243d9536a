"""Speed of the regression kernels on one core, and the online learner on the cross function over seeds."""

import collections
import json
import subprocess
from collections.abc import Callable
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np

from benchmarks.harness import Row, options, save, seconds, show, use_cores
from lwr_jax import lwr
from lwr_jax.lwr import cross
from lwr_jax.reference.regression import Regression, Settings

SIZES = [(2, 1024), (8, 64), (21, 64), (21, 1024)]


def speed(inputs: int, units: int, seeds: int, precise: bool = False) -> Row:
    """Eq. 5–7 on one stream, or on several under `jit(vmap(fit))`, beside the NumPy reference."""
    config = lwr.Config(units=units, placement="grid" if inputs == 2 else "random")
    count = max(2 * 10**7 // (seeds * units * (inputs + 1) ** 2), 200)
    xs = np.random.default_rng(0).uniform(-1, 1, (seeds, count, inputs))
    ys = np.sin(3 * xs[..., 0]) * xs[..., 1]
    with jax.enable_x64(precise):
        start = lwr.init(jax.random.key(0), config, -np.ones(inputs), np.ones(inputs))
        fit, batch = lwr.fit, (start, xs[0], ys[0])
        if seeds > 1:
            fit = jax.jit(jax.vmap(lwr.fit, (None, 0, 0, 0)))
            batch = jax.tree.map(lambda array: jnp.repeat(array[None], seeds, 0), start), xs, ys
        batch = jax.device_put(batch)

        def rate(work: Callable[[], object], size: int) -> float:
            jax.block_until_ready(work())
            return size / seconds(lambda: jax.block_until_ready(work()), 5)

        first_call = seconds(lambda: jax.block_until_ready(fit(config, *batch)))
        updates = rate(lambda: fit(config, *batch), seeds * count)
        queries = rate(lambda: lwr.predict(start, xs[0]), count)
        some = min(count, 1000)
        ours = lwr.predict(lwr.fit(config, start, xs[0, :some], ys[0, :some])[0], xs[0, :some])
    reference = Regression(Settings(), start.centers.T, np.moveaxis(np.asarray(start.metric), -1, 0))
    baseline = some / seconds(lambda: reference.fit(xs[0, :some], ys[0, :some]))
    return {
        "inputs": inputs,
        "units": units,
        "seeds": seeds,
        "dtype": str(ours.dtype),
        "updates/s": updates,
        "× reference": updates / baseline,
        "compile s": first_call - seeds * count / updates,
        "queries/s": queries,
        "greatest difference": float(np.abs(np.asarray(ours) - reference.predict(xs[0, :some])).max()),
    }


def online(first_seed: int, seeds: int) -> list[Row]:
    """10,000 samples of the cross function, then 5,000 of a changed one."""
    config, grid = lwr.Adaptive(), cross.grid()
    turn = np.array([[np.cos(0.2), -np.sin(0.2)], [np.sin(0.2), np.cos(0.2)]])
    changes = {
        "shifted": lambda x: cross.cross(x, cross.PAPER_SHIFT),
        "turned by 0.2 rad": lambda x: cross.cross(x @ turn),
        "negated": lambda x: -cross.cross(x),
    }
    figures = collections.defaultdict(list)
    for seed in range(first_seed, first_seed + seeds):
        first, second = jax.random.split(jax.random.key(seed))
        state, _ = lwr.fit(config, lwr.empty(config, 2), *cross.samples(first, 10_000))
        error = cross.normalized_error(lwr.predict(state, grid), cross.cross(grid))
        xs, ys = cross.samples(second, 5000)
        figures["nMSE"].append(error)
        figures["units"].append(state.active.sum())
        inside = jnp.abs(lwr.predict(state, xs) - ys) < 1.96 * lwr.deviation(state, xs)
        figures["in 95% interval"].append(inside.mean())
        for name, target in changes.items():
            after, _ = lwr.fit(config, state, xs, ys - cross.cross(xs) + target(xs))
            later = cross.normalized_error(lwr.predict(after, grid), target(grid))
            figures[f"nMSE after, {name}"].append(later)
            figures[f"error after / before, {name}"].append(later / error)
    statistics = {"mean": np.mean, "least": np.min, "greatest": np.max}
    return [
        {"figure": name} | {label: float(of(values)) for label, of in statistics.items()}
        for name, values in figures.items()
    ]


def main() -> None:
    parser = options(__doc__)
    parser.add_argument("--yardstick", type=Path, help='a program that prints {"plain": steps a second, ...}')
    arguments = parser.parse_args()
    use_cores(1)
    rows = [speed(2, 49, 1), speed(2, 49, 64), speed(2, 49, 1, precise=True)]
    if arguments.yardstick:
        plain = json.loads(subprocess.check_output([arguments.yardstick.absolute()]))["plain"]
        rows = [row | {"× yardstick": row["updates/s"] / plain} for row in rows]
    tables = {"speed": rows + [speed(inputs, units, 1) for inputs, units in SIZES]}
    show("The paper's update (eq. 5–7) on one core", tables["speed"])
    tables["online"] = online(10_000, 32)
    show("The adaptive learner on the cross function, seeds 10000–10031", tables["online"])
    save(tables, arguments.json)


if __name__ == "__main__":
    main()
