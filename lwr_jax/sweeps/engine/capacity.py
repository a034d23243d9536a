"""Refusing, before any work, a sweep whose results cannot be kept."""

import shutil
from pathlib import Path

import numpy as np
import psutil

from lwr_jax.errors import UsageError
from lwr_jax.sweeps.engine.blocks import Group
from lwr_jax.sweeps.engine.devices import worker_count
from lwr_jax.sweeps.request import Request

BOOKKEEPING_BYTES, WORKING_COPIES = 32, 4


def _record_bytes(request: Request) -> int:
    an_episode = np.dtype(request.dtype).itemsize + 5
    return (request.episodes + request.evaluation_episodes) * an_episode + BOOKKEEPING_BYTES


def check_memory(request: Request, groups: list[Group], keeps_states: bool) -> None:
    working = WORKING_COPIES * worker_count() * max(g.programs.layout.width * g.shapes.bytes for g in groups)
    states = sum(group.size * group.shapes.bytes for group in groups) if keeps_states else 0
    needed, free = request.jobs * _record_bytes(request) + working, psutil.virtual_memory().available
    if needed + states > free:
        advice = "give a run folder, so that agents stay on disk" if needed <= free else _SPLIT
        raise _too_large(request, needed + states, "memory", free, advice)


def check_disk(request: Request, groups: list[Group], folder: Path, finished: np.ndarray) -> None:
    waiting = (~finished).reshape(-1, request.seeds).sum(1)
    needed = sum(int(waiting[g.settings].sum()) * (g.shapes.bytes + _record_bytes(request)) for g in groups)
    free = shutil.disk_usage(next(path for path in (folder, *folder.parents) if path.exists())).free
    if needed > free:
        raise _too_large(request, needed, f"disk space in {folder}", free, _SPLIT)


_SPLIT = "ask for less, or split the seeds with first_seed"


def _too_large(request: Request, needed: int, what: str, free: int, advice: str) -> UsageError:
    return UsageError(
        f"{len(request.setups):,} settings × {request.seeds:,} seeds × {request.episodes:,} episodes need "
        f"{needed / 1e9:,.3f} GB of {what}, and {free / 1e9:,.3f} GB is free; {advice}"
    )
