"""LWRRegressor on streams and on spoilt tables: accuracy, intervals and speed, beside LWPR if it is given."""

import collections
import contextlib
import functools
import importlib
import itertools
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks import stream_cases
from benchmarks.harness import Row, options, save, seconds, show, use_cores
from benchmarks.stream_cases import Case, Table
from lwr_jax import lwr
from lwr_jax.sklearn import LWRRegressor

PARTS = ("online", "fit", "intervals", "speed")
# LWPR's (init_D, alpha, w_gen) that were most accurate on the data that is timed.
PEER_SETTINGS = {"cross": (17, 250, 0.2), "kin8nm": (0.5, 10, 0.1), "sarcos": (0.3, 1, 0.1)}


def taught(model: Any, method: str, batches: list[Table]) -> Any:
    for x, y in batches:
        getattr(model, method)(x, y)
    return model


def errors(make: Callable[[], Any], method: str, case: Case) -> tuple[float, float]:
    """The nMSE, and its ratio to the baseline's if there is one."""

    def error(batches: list[Table]) -> float:
        x, y = case.test
        return float(np.mean(np.square(taught(make(), method, batches).predict(x) - y)) / y.var())

    own = error(case.batches)
    return own, own / error(case.baseline) if case.baseline else np.nan


def peer_error(peer: Any, cases: list[Case]) -> float:
    """LWPR's median nMSE when it is told the clean rows' scale, with the settings best on the first case."""

    def error(case: Case, settings: tuple[float, float, float]) -> float:
        scale = tuple(map(np.concatenate, zip(*case.baseline or case.batches, strict=True)))
        make = functools.partial(peer.LWPR, *settings, scale=scale, limit=1000)
        with contextlib.suppress(peer.TooManyFields):
            return np.nan_to_num(errors(make, "partial_fit", case._replace(baseline=None))[0], nan=np.inf)
        return np.inf

    inputs = cases[0].test[0].shape[1]
    choices = [(width / inputs, alpha, 0.2) for width, alpha in itertools.product((2, 8, 34), (5, 250))]
    best = min(choices, key=functools.partial(error, cases[0]))
    return float(np.median([error(case, best) for case in cases]))


def accuracy(name: str, method: str, cases: list[Case], seeds: range, peer: Any) -> Row:
    makers = [functools.partial(LWRRegressor, random_state=seed) for seed in seeds]
    own, ratios = np.array([errors(make, method, case) for make, case in zip(makers, cases, strict=False)]).T
    row = {"case": name, "nMSE": float(np.median(own)), "worst": float(own.max())}
    if cases[0].baseline:
        row |= {"× baseline": float(np.median(ratios)), "worst ×": float(ratios.max())}
    return row | ({"LWPR": peer_error(peer, cases)} if peer else {})


def intervals(method: str, seeds: range) -> Iterator[Row]:
    covered = collections.defaultdict(list)
    for seed in seeds:
        for batches, tests in stream_cases.interval_cases(seed):
            model = taught(LWRRegressor(random_state=seed), method, batches)
            for name, (x, y) in tests.items():
                mean, deviation = model.predict(x, return_std=True)
                covered[name].append(100 * np.mean(np.abs(y - mean) < 1.96 * deviation))
    for name, shares in covered.items():
        figures = {"% covered": np.median(shares), "least": min(shares), "greatest": max(shares)}
        yield {"case": name, "method": method} | {label: float(value) for label, value in figures.items()}


def speed(name: str, x: np.ndarray, y: np.ndarray, peer: Any) -> Row:
    """One pass of `lwr.fit`, and then a prediction and an update for each row from Python."""
    config, inputs, some = lwr.Adaptive(), x.shape[1], list(zip(x[:2000], y[:2000], strict=True))
    start, model = lwr.empty(config, inputs), LWRRegressor(config.slots(inputs)).partial_fit(x, y)

    def loop() -> None:
        for row, target in some:
            model.predict_one(row)
            model.learn_one(row, target)

    work = [functools.partial(lwr.fit, config, start, x, y), loop]
    if peer:
        trained = peer.LWPR(*PEER_SETTINGS[name]).partial_fit(x, y)

        def peer_loop() -> None:
            for row, target in some:
                trained.predict(row[None])
                trained.partial_fit(row[None], target[None])

        work += [lambda: peer.LWPR(*PEER_SETTINGS[name]).partial_fit(x, y), peer_loop]
    times = np.median([[seconds(each) for each in work] for _ in range(6)][1:], 0)
    row = {
        "data": name,
        "inputs": inputs,
        "updates/s": len(x) / times[0],
        "one row µs": 1e6 * times[1] / len(some),
    }
    if peer:
        row |= {"LWPR updates/s": len(x) / times[2], "× LWPR's rate": times[2] / times[0]}
        row |= {"LWPR one row µs": 1e6 * times[3] / len(some), "× LWPR's time": times[1] / times[3]}
    return row


def main() -> None:
    parser = options(__doc__)
    parser.add_argument("--data", type=Path, metavar="DIR", help="CSV files; the target is the last column")
    parser.add_argument("--lwpr", type=Path, metavar="DIR", help="holds lwpr_peer.py, a binding of LWPR")
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--only", nargs="+", metavar="NAME", help="these cases of the first two parts")
    parser.add_argument("--seeds", type=int, default=10, help="of online learning")
    parser.add_argument("--fit-seeds", type=int, default=3)
    parser.add_argument("--first-seed", type=int, default=10_000)
    arguments = parser.parse_args()
    if list(arguments.parts) == ["speed"]:
        use_cores(1)
    sys.path += [str(arguments.lwpr)] if arguments.lwpr else []
    peer = importlib.import_module("lwpr_peer") if arguments.lwpr else None
    paths = sorted(arguments.data.glob("*.csv")) if arguments.data else []
    files = {path.stem: stream_cases.from_file(path) for path in paths}
    online, batch = (
        range(arguments.first_seed, arguments.first_seed + n) for n in (arguments.seeds, arguments.fit_seeds)
    )

    def table(method: str, made: dict[str, Any], given: list[str], seeds: range, peer: Any) -> Iterator[Row]:
        for name in [*made, *given]:
            if not arguments.only or name in arguments.only:
                # Online learning draws nothing, so a file gives the same result with every seed.
                repeats = seeds if name in made or method == "fit" else seeds[:1]
                cases = [made[name](seed) if name in made else files[name] for seed in repeats]
                yield accuracy(name, method, cases, seeds, peer)

    timed = {
        "cross": stream_cases.sampled(np.random.default_rng(online[0]), stream_cases.ridges, 10_000, 0.1)
    }
    timed |= {name: case.batches[0] for name, case in files.items() if name in PEER_SETTINGS}
    many_inputs = [name for name, case in files.items() if case.test[0].shape[1] > 30]
    parts = {
        "online": table("partial_fit", stream_cases.ONLINE, list(files), online, peer),
        "fit": table("fit", stream_cases.BATCH, many_inputs, batch, None),
        "intervals": itertools.chain(intervals("partial_fit", online), intervals("fit", batch)),
        "speed": (speed(name, *rows, peer) for name, rows in timed.items()),
    }
    tables = {}
    for part in arguments.parts:
        tables[part] = list(parts[part])
        show(part, tables[part])
    save(tables, arguments.json)


if __name__ == "__main__":
    main()
