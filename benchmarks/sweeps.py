"""What grids, checkpoints, more seeds and more cores cost, and how long the commands take. For a CPU."""

import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.harness import Row, call_in_child, child, options, save, seconds, show, use_cores

CAR = ("mountain-car-paper", "lwr-paper-fixed")


def overheads(repeats: int = 15) -> Row:
    """Seconds a step, as a ratio to the plain sweeps before and after, since a machine's speed drifts."""
    import lwr_jax

    def cost(**arguments: Any) -> float:
        runs = []
        return seconds(lambda: runs.append(lwr_jax.sweep(*CAR, **arguments))) / runs[0].steps.sum()

    cost(seeds=2)
    plain, grids, saved = [cost(seeds=256)], [], []
    for _ in range(repeats):
        grids.append(cost(seeds=16, settings={"alpha": np.linspace(0.04, 0.06, 16)}))
        with tempfile.TemporaryDirectory() as folder:
            saved.append(cost(seeds=256, out=folder))
        plain.append(cost(seeds=256))
    around = np.add(plain[:-1], plain[1:]) / 2
    return {"16-value grid": np.median(grids / around), "checkpoints": np.median(saved / around)}


def scale(seeds: int, cores: int) -> Row:
    use_cores(cores)
    import lwr_jax

    lwr_jax.sweep(*CAR, seeds=2, episodes=1)
    runs = []
    with tempfile.TemporaryDirectory() as folder:
        took = seconds(lambda: runs.append(lwr_jax.sweep(*CAR, seeds=seeds, episodes=50, out=folder)))
    kept = sum(
        array.nbytes for array in (runs[0].steps, runs[0].returns, runs[0].successes, *runs[0].evaluation)
    )
    return {"seeds": seeds, "cores": cores, "seconds": took, "results MB": kept / 2**20}


def commands() -> list[Row]:
    tiny, rows = "sweep mountain-car --seeds 2 --episodes 3", []
    with tempfile.TemporaryDirectory() as folder:
        for number, (cache, command) in enumerate(
            [("", "--help"), ("cold", tiny), ("warm", tiny), ("cold", "sweep mountain-car --seeds 256")]
        ):
            out = ["--out", Path(folder, str(number))] if cache else []
            home = str(Path(folder, f"cache-{len(command)}"))
            result = child("-m", "lwr_jax", *command.split(), *out, XDG_CACHE_HOME=home)
            rows.append(
                {
                    "command": command,
                    "cache": cache,
                    "seconds": result.seconds,
                    "peak MB": result.peak_megabytes,
                }
            )
    return rows


def main() -> None:
    arguments = options(__doc__).parse_args()
    tables = {}
    for title, measure in {
        "Time against a plain sweep": lambda: [call_in_child("sweeps", "overheads")],
        "Scaling": lambda: [
            call_in_child("sweeps", "scale", *size) for size in [(1000, 1), (1000, 2), (10000, 2)]
        ],
        "Commands, start-up included": commands,
    }.items():
        tables[title] = measure()
        show(title, tables[title])
    save(tables, arguments.json)


if __name__ == "__main__":
    main()
