"""The `lwr-jax` command. Each command imports what it needs, so that `--help` does not wait for JAX."""

import contextlib
import io
import os
import re
import signal
import sys
import time
import uuid
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from lwr_jax.errors import UsageError

app = typer.Typer(
    help="Locally weighted regression and reinforcement learning in JAX.",
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)

Assignments = Annotated[
    list[str] | None, Option("--set", metavar="NAME=V[,V...]", help="A setting. Several values make a grid.")
]


# Numbers arrive as text, so that the library's checks give one kind of message for them all.
@app.command()
def sweep(
    task: Annotated[
        str, Argument(help="A task from `lwr-jax list`, gymnasium:ID, gymnax:ID or module:Class.")
    ],
    agent: Annotated[
        str | None,
        Option(metavar="NAME[,NAME...]", help="Names or module:Class. [default: the task's first]"),
    ] = None,
    seeds: Annotated[str | None, Option(metavar="N", help="Agents for each setting. [default: 32]")] = None,
    first_seed: Annotated[str | None, Option(metavar="S", help="[default: 0]")] = None,
    episodes: Annotated[
        str | None, Option(metavar="E", help="Training episodes. [default: the task's]")
    ] = None,
    assignments: Assignments = None,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="[default: under runs/, named for the sweep]")
    ] = None,
    start: Annotated[
        Path | None, Option("--from", metavar="DIR", help="Go on from this run's agents.")
    ] = None,
    evaluation_episodes: Annotated[str | None, Option(metavar="E", help="Frozen episodes a seed.")] = None,
    evaluate_every: Annotated[
        str | None, Option(metavar="E", help="Also score the frozen policy after every E episodes.")
    ] = None,
    dtype: Annotated[str | None, Option(metavar="float32|float64", help="[default: float32]")] = None,
    distributed: Annotated[
        bool, Option("--distributed", help="Join a cluster job's other processes.")
    ] = False,
) -> None:
    """Train many seeds, evaluate them and write a run folder. The same command resumes."""
    settings = _settings(assignments)
    _configure_jax(distributed)
    import jax

    from lwr_jax.api import load
    from lwr_jax.files import expanded
    from lwr_jax.presets import preset_of
    from lwr_jax.sweeps.design import make_design
    from lwr_jax.sweeps.sweep import carry_out

    preset, earlier = preset_of(task), load(start) if start else None
    design = make_design(
        preset,
        task,
        agent,
        seeds=seeds,
        first_seed=first_seed,
        episodes=episodes,
        settings=settings,
        evaluation_episodes=evaluation_episodes,
        evaluate_every=evaluate_every,
        dtype=dtype,
        start=earlier.design if earlier else None,
    )
    out = out or Path(
        "runs", re.sub(r"[^\w.-]", "-", f"{task}-{design.request.agent}-{design.request.digest[:8]}")
    )
    # A scheduler's SIGTERM saves and stops, as Ctrl-C does.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        run = carry_out(design, preset, preset_of, earlier, out, progress=jax.process_index() == 0)
    except (KeyboardInterrupt, SystemExit):
        print(f"Stopped. What is done is saved in {out}; the same command resumes.", file=sys.stderr)
        raise
    if jax.process_index() == 0:
        from lwr_jax.reporting.summary import draw_learning_curve, summary

        print(summary(run))
        picture = expanded(out) / "learning-curve.png"
        if run.timing["training"] or not picture.exists():
            draw_learning_curve(run, picture)
        print(f"The run and {picture.name} are in {out}. `lwr-jax report` gives intervals and more pictures.")


@app.command("list")
def list_presets(
    task: Annotated[str | None, Argument(help="Explain this task's settings and its agents'.")] = None,
    agent: Annotated[str | None, Argument(help="Only this agent's.")] = None,
) -> None:
    """Show the tasks and agents, with their settings and defaults."""
    from lwr_jax.reporting import catalogue

    print(catalogue.details(task, agent) if task else catalogue.overview())


@app.command()
def report(
    folders: Annotated[list[Path], Argument(metavar="DIR...", help="Run folders. Several are compared.")],
    out: Annotated[Path | None, Option(metavar="DIR", help="[default: within the first run folder]")] = None,
    metric: Annotated[str | None, Option(help="frozen- or training-, then return, steps or success.")] = None,
    episodes_csv: Annotated[bool, Option("--episodes-csv", help="Also export every episode.")] = False,
    format: Annotated[str, Option(metavar="png|pdf|svg", help="Of the figures.")] = "png",
    against: Annotated[str, Option(metavar="episodes|steps", help="The curves' x axis.")] = "episodes",
    history: Annotated[
        bool, Option("--history", help="Start curves with the runs that they go on from.")
    ] = False,
) -> None:
    """Rank settings with bootstrap intervals, compare runs, draw figures and export CSV."""
    _configure_jax()
    import lwr_jax

    out = out or folders[0] / ("report" if len(folders) == 1 else "comparison")
    result = lwr_jax.report(
        folders,
        out=out,
        metric=metric,
        episodes_csv=episodes_csv,
        format=format,
        against=against,
        history=history,
    )
    print(f"{result}\n\nWrote {', '.join(path.name for path in result.files)} in {out}.")


@app.command()
def reproduce(
    names: Annotated[
        list[str] | None, Argument(metavar="[NAME]...", help="Such as table-1 or fig-8.")
    ] = None,
    out: Annotated[Path | None, Option(metavar="DIR", help="[default: runs/reproduction-DATE-TIME]")] = None,
    seeds: Annotated[str | None, Option(metavar="N", help="[default: 100, and 20 for parking]")] = None,
    first_seed: Annotated[str | None, Option(metavar="S", help="[default: 10000]")] = None,
    episodes: Annotated[str | None, Option(metavar="E", help="Fewer, for a quick look.")] = None,
    assignments: Assignments = None,
) -> None:
    """Compute the papers' tables and figures, and judge their claims.

    --set changes or sweeps the regression's settings. Without a NAME, everything is run:

    \b
    table-1, variance, table-2, table-3, targets, fields, error-curves
    table-against-lwr, value-function, fixed-against-adapting
    parking-paths, winners, moved-garage
    """
    settings = _settings(assignments)
    _configure_jax()
    from lwr_jax.experiments import reproduce as papers

    out = out or Path("runs", time.strftime("reproduction-%Y%m%d-%H%M%S-") + uuid.uuid4().hex[:4])
    findings = papers.reproduce(
        names or (),
        out,
        seeds=seeds,
        first_seed=first_seed,
        episodes=episodes,
        settings=settings,
        progress=True,
    )
    for finding in findings.values():
        if finding.measurements:
            print(f"{finding.title}\n{papers.measurements_table(finding)}\n")
    print(f"{papers.verdicts_table(findings)}\n\nThe report is {out / 'report.md'}.")


def _settings(assignments: list[str] | None) -> dict[str, list[str]]:
    settings = {}
    for assignment in assignments or []:
        name, equals, values = (part.strip() for part in assignment.partition("="))
        if not (name and equals):
            raise UsageError(f"--set needs NAME=VALUE or NAME=VALUE,VALUE; got {assignment!r}")
        if name in settings:
            raise UsageError(f"setting {name!r} is given twice; join its values with commas")
        settings[name] = values.rstrip(",").split(",")
    return settings


def _configure_jax(distributed: bool = False) -> None:
    """What a program may set for its whole process, and a library may not."""
    import jax

    if "JAX_COMPILATION_CACHE_DIR" not in os.environ:
        # The cache holds machine code, so only its owner may write to it. A read-only home has no cache.
        with contextlib.suppress(OSError):
            cache = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "lwr-jax")
            cache.mkdir(0o700, parents=True, exist_ok=True)
            jax.config.update("jax_compilation_cache_dir", str(cache))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
    if distributed:
        try:
            jax.distributed.initialize()
        except ValueError as error:
            raise UsageError(f"--distributed found no cluster job, such as SLURM's: {error}") from error


def main() -> None:
    """Run the command line. A mistake becomes one line on standard error, and the exit status 2."""
    # As under `python -m`, so that `module:Class` finds a file in the current folder.
    sys.path.append(os.getcwd())
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # Not every console has Greek letters.
            stream.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="lwr-jax")
    except UsageError as error:
        print("Error:", *str(error).splitlines(), file=sys.stderr)
        sys.exit(2)
