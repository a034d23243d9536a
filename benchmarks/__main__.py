"""The product beside its NumPy reference, on one CPU core or on the accelerator. Ends within 8 minutes."""

import json
import subprocess
import time
from pathlib import Path

from benchmarks.harness import Row, call_in_child, options, save, show, use_cores

SEED_COUNTS = [4**power for power in range(10)]
SCAN_SECONDS = 200


def accelerator_scan() -> list[Row]:
    from benchmarks.sarsa import compare

    rows, deadline = [], time.monotonic() + SCAN_SECONDS
    # Largest first: they are the figures that matter, should time run out.
    for seeds in reversed(SEED_COUNTS):
        if time.monotonic() < deadline:
            rows.append(compare("lwr-paper-fixed", seeds, episodes=60, repeats=1))
    return rows


def main() -> None:
    parser = options(__doc__)
    parser.add_argument("--yardstick", type=Path, help='a program that prints {"name": steps a second, ...}')
    parser.add_argument("--quick", action="store_true", help="a small size, only to see that it runs")
    arguments = parser.parse_args()
    on_cpu = call_in_child("cells", "backend")["backend"] == "cpu"
    if on_cpu:
        use_cores(1)
    from benchmarks import kfm, sarsa

    seeds, episodes, repeats = (2, 3, 1) if arguments.quick else (256, 500, 3) if on_cpu else (16384, 60, 1)
    rows = [
        sarsa.compare(agent, count, episodes, repeats) | {"agrees": agreement}
        for agent, agreement in ((agent, sarsa.agrees(agent)) for agent in sarsa.REFERENCES)
        for count in ((seeds, 1) if on_cpu else (seeds,))
    ]
    parking_seeds = 2 if arguments.quick else 16 if on_cpu else 256
    rows.append(kfm.time_paper_agent(parking_seeds, 5 if arguments.quick else 100, repeats))
    show("Learning steps a second through sweep" + ", on one core" * on_cpu, rows)
    tables = {"agents": rows}

    if arguments.yardstick:
        rates = json.loads(subprocess.check_output([arguments.yardstick.absolute()]))
        tables["yardstick"] = [
            {"yardstick": name, "steps/s": float(rate), "lwr-paper-fixed ×": rows[0]["steps/s"] / rate}
            for name, rate in rates.items()
        ]
        show("Against the yardstick", tables["yardstick"])
    if not on_cpu and not arguments.quick:
        tables["seed counts"] = accelerator_scan()
        show("Seed counts", tables["seed counts"])
    save(tables, arguments.json)
    if not all(row["agrees"] for row in rows):
        raise SystemExit("the product and its reference disagree")


main()
