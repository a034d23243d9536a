"""Throughput, compile time and peak memory of every path, each cell in a fresh process on one core."""

import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import lwr_jax
from benchmarks.harness import Row, call_in_child, child, options, save, show, use_cores

CAR = "mountain-car"
# Episodes that keep each cell to seconds. Rates change as an agent learns, so a table keeps them fixed.
SCANNED = [(CAR, "lwr-paper-fixed", 50), (CAR, "lwr-paper", 25), (CAR, "lwr", 1), ("parking", "kfm", 100)]


def cell(task: str, agent: str, seeds: int, episodes: int, dtype: str = "float32", **settings: Any) -> Row:
    return call_in_child("cells", "sweep", task, agent, seeds, episodes, settings, dtype)


def presets() -> Iterator[Row]:
    from lwr_jax.presets import PRESETS

    for task, preset in PRESETS.items():
        for agent in preset.agents:
            yield cell(task, agent, 4, min(preset.episodes, 500))


def seeds() -> Iterator[Row]:
    for task, agent, episodes in SCANNED:
        rows = [cell(task, agent, count, episodes) for count in (1, 16, 256, 4096)]
        best = max(row["steps/s"] for row in rows)
        yield from (row | {"of the best": row["steps/s"] / best} for row in rows)


def units() -> Iterator[Row]:
    for agent, settings in [("lwr-paper-fixed", {}), ("lwr-paper", {}), ("lwr", {"method": "sarsa"})]:
        for count in (49, 100, 289, 1024):
            row = cell(CAR, agent, 16, 50, **settings, units=count)
            yield row | {"ns a unit": 1e9 / (row["steps/s"] * count)}


def precision() -> Iterator[Row]:
    for task, agent in [*(scanned[:2] for scanned in SCANNED), ("parking", "kfm-paper")]:
        yield cell(task, agent, 4, 500, "float64")


def kernels() -> Iterator[Row]:
    for size in [(2, 49, 16), (2, 49, 256), (2, 49, 4096), (5, 200, 1), (13, 100, 1), (13, 100, 1, True)]:
        yield call_in_child("regression", "speed", *size)


def estimator() -> Iterator[Row]:
    for size in [(2, 300), (5, 50_000), (21, 5000)]:
        yield call_in_child("cells", "estimator", *size)


def command_line() -> Iterator[Row]:
    """With a cold cache. The time includes start-up, compilation, evaluation, saving and the picture."""
    from lwr_jax.presets import PRESETS

    for task in PRESETS:
        with tempfile.TemporaryDirectory() as folder:
            out = Path(folder, "run")
            result = child("-m", "lwr_jax", "sweep", task, "--seeds", 8, "--out", out, XDG_CACHE_HOME=folder)
            rate = lwr_jax.load(out).steps.sum() / result.seconds
        yield {"task": task, "seconds": result.seconds, "steps/s": rate, "peak MB": result.peak_megabytes}


def peers() -> Iterator[Row]:
    rows = [call_in_child("cells", "kohonen_maps", *size) for size in [(20, 12), (40, 20)]]
    rows += [call_in_child("cells", "environment_only", copies) for copies in (16, 256)]
    yield from (row | {"ratio": row["ours/s"] / row["peer/s"]} for row in rows)


PARTS: dict[str, Callable[[], Iterator[Row]]] = {
    part.__name__.replace("_", "-"): part
    for part in (presets, seeds, units, precision, kernels, estimator, command_line, peers)
}


def main() -> None:
    parser = options(__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    arguments, tables = parser.parse_args(), {}
    use_cores(1)
    for name in arguments.parts:
        tables[name] = list(PARTS[name]())
        show(name, tables[name])
    save(tables, arguments.json)


if __name__ == "__main__":
    main()
