"""What each agent's training program moves and launches on an H100, compiled without a card.

It needs the `h100` extra, and no driver. The counts are XLA's own schedule for that card, and are not times.
"""

import os
from pathlib import Path
from typing import Any, NamedTuple
from unittest import mock

import numpy as np

from benchmarks import hlo
from benchmarks.harness import Row, call_in_child, options, save, show

LEAST_USEFUL = 0.85


class Case(NamedTuple):
    task: str
    seeds: int
    limit: float  # kB a step


CASES = {
    "lwr-paper-fixed": Case("mountain-car-paper", 65_536, 4),
    "lwr-paper": Case("mountain-car-paper", 16_384, 14),
    "tabular": Case("mountain-car-paper", 16_384, 0.5),
    "tiles": Case("mountain-car", 4096, 50),
    "lwr": Case("mountain-car", 1024, 110),
    "kfm": Case("parking", 1024, 100),
    "kfm-paper": Case("parking", 256, 700),
}
DEFAULT_AGENTS = ("lwr", "kfm")


def h100() -> Any:
    """A device that can be compiled for, but not run on."""
    import jax
    from jax.experimental import topologies

    jax.devices()
    target = Path(__file__).with_name("h100.txtpb").read_text()
    try:
        return topologies.get_topology_desc(platform="cuda", target_config=target, topology="1x1x1").devices[
            0
        ]
    except (NotImplementedError, RuntimeError) as error:
        raise SystemExit(f"compiling for an H100 needs the h100 extra, lwr-jax[h100]: {error}") from None


def training_program(task: str, agent: str, seeds: int, device: Any) -> str:
    """The optimised HLO of the program that `sweep(task, agent, seeds=seeds)` trains with on `device`."""
    import jax

    from lwr_jax.presets import preset_of
    from lwr_jax.sweeps.design import make_design
    from lwr_jax.sweeps.engine import devices
    from lwr_jax.sweeps.engine.blocks import Block, make_groups

    def group(count: int, on: Any) -> Any:
        design = make_design(preset_of(task), task, agent, seeds=count)
        with mock.patch.object(
            devices, "choose_layout", lambda *_: devices.lockstep_layout((on,), count, count)
        ):
            return make_groups(design.request, design.setups)[0]

    with mock.patch.object(jax, "default_backend", lambda: "gpu"):
        # Which arrays the seeds share is decided from their values, so a few are made here.
        few = group(4, jax.devices()[0])
        learners = Block(few, np.arange(4)).untrained()
        return group(seeds, device).programs(learners).train.compiled.as_text()


def measure(agent: str, device: Any, lanes: bool, dump: Path | None) -> Row:
    from lwr_jax.sweeps.training import LOCKSTEP_STEPS

    task, seeds, limit = CASES[agent]
    text = training_program(task, agent, seeds, device)
    if dump:
        (dump / f"{agent}_{seeds}_{LOCKSTEP_STEPS}.hlo").write_text(text)
    counted = call_in_child("lanes", "occupancy", task, agent) if lanes else {}
    kernels = list(hlo.kernels(text, max(counted.get("passes", 1), 1)))
    row = {
        "agent": agent,
        "task": task,
        "seeds": seeds,
        "kB a step": sum(k.launches * k.moved for k in kernels) / (1000 * seeds * LOCKSTEP_STEPS),
        "limit": limit,
        "launches": sum(k.launches for k in kernels) / LOCKSTEP_STEPS,
    }
    return row | ({"useful": counted["useful"]} if lanes else {})


def main() -> None:
    parser = options(__doc__)
    parser.add_argument("--agents", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument(
        "--lanes",
        nargs="*",
        choices=CASES,
        default=DEFAULT_AGENTS,
        help="agents whose default sweep is run, to count its useful lane-steps (default: lwr kfm)",
    )
    parser.add_argument(
        "--dump", type=Path, metavar="DIR", help="write each program as AGENT_SEEDS_STEPS.hlo"
    )
    arguments = parser.parse_args()
    os.environ["JAX_PLATFORMS"] = "cpu"
    if arguments.dump:
        arguments.dump.mkdir(parents=True, exist_ok=True)
    device = h100()
    rows = [measure(agent, device, agent in arguments.lanes, arguments.dump) for agent in arguments.agents]
    show("One step of one seed, compiled for an H100", rows)
    save({"traffic": rows}, arguments.json)
    faults = [f"{row['agent']} moves more than its limit" for row in rows if row["kB a step"] > row["limit"]]
    faults += [
        f"{row['agent']} leaves too many lanes idle"
        for row in rows
        if row["agent"] in DEFAULT_AGENTS and row.get("useful", 1) < LEAST_USEFUL
    ]
    if faults:
        raise SystemExit("; ".join(faults))


if __name__ == "__main__":
    main()
