"""Options, timing and output that the benchmarks share. Imports no JAX, so that cores can be chosen first."""

import argparse
import json
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from lwr_jax.reporting.text import table

Row = dict[str, Any]


def options(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--json", type=Path, metavar="FILE", help="write the JSON here, not after the table")
    return parser


def use_cores(count: int) -> None:
    """Restrict this process and its children. Call it before JAX starts its threads."""
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:count])


def seconds(work: Callable[[], Any], repeats: int = 1) -> float:
    """The median time of `work`, which must wait for its results."""
    times = []
    for _ in range(repeats):
        began = time.perf_counter()
        work()
        times.append(time.perf_counter() - began)
    return statistics.median(times)


class Child(NamedTuple):
    output: str
    seconds: float
    peak_megabytes: float


def child(*arguments: Any, **variables: str) -> Child:
    """Run Python in a fresh process, so that it compiles from nothing and its peak memory is its own."""
    began, command = time.perf_counter(), [sys.executable, *map(str, arguments)]
    environment = os.environ | variables
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment) as process:
        assert process.stdout
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"failed: {' '.join(command)}")
    return Child(output, time.perf_counter() - began, usage.ru_maxrss / 1024)


def call_in_child(module: str, function: str, *arguments: Any) -> Row:
    """The row that `benchmarks.module.function(*arguments)` returns, with the process's peak memory."""
    script = (
        f"import json; from benchmarks.{module} import {function} as f; print(json.dumps(f(*{arguments!r})))"
    )
    result = child("-c", script)
    return json.loads(result.output.splitlines()[-1]) | {"peak MB": result.peak_megabytes}


def show(title: str, rows: Sequence[Row]) -> None:
    def cell(value: Any) -> Any:
        return (
            (f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}") if isinstance(value, float) else value
        )

    header = list(dict.fromkeys(name for row in rows for name in row))
    print(
        f"\n{title}\n{table(header, ([cell(row.get(name, '')) for name in header] for row in rows))}",
        flush=True,
    )


def save(tables: Mapping[str, Any], path: Path | None) -> None:
    from lwr_jax.sweeps.storage.manifest import describe_machine

    text = json.dumps({"machine": describe_machine(), **tables})
    if path:
        path.write_text(text)
    else:
        print(f"\n{text}")
