"""Refusing, before any work, a sweep whose results cannot be kept."""

import os
import shutil
from pathlib import Path

import numpy as np

from lwr_jax.errors import UsageError
from lwr_jax.sweeps.engine.arrays import size_in_bytes
from lwr_jax.sweeps.engine.blocks import Group
from lwr_jax.sweeps.engine.devices import worker_count
from lwr_jax.sweeps.engine.memory import available_memory
from lwr_jax.sweeps.request import Request

BOOKKEEPING_BYTES, WORKING_COPIES = 32, 4


def _record_bytes(request: Request, groups: list[Group]) -> int:
    an_episode = max(size_in_bytes(group.signature.logged.values()) for group in groups)
    episodes = request.earlier_episodes + request.episodes + request.evaluation_episodes
    return episodes * an_episode + 24 * len(request.checkpoints) + BOOKKEEPING_BYTES


def check_memory(request: Request, groups: list[Group], keeps_states: bool) -> None:
    """Refuse a sweep whose results, with the agents if it `keeps_states`, exceed the free memory."""
    working = WORKING_COPIES * worker_count() * max(g.layout.width * g.signature.bytes for g in groups)
    states = sum(group.size * group.signature.bytes for group in groups) if keeps_states else 0
    needed, free = request.jobs * _record_bytes(request, groups) + working, available_memory()
    if needed + states > free:
        advice = "give a run folder, so that agents stay on disk" if needed <= free else _SPLIT
        raise _too_large(request, needed + states, "memory", free, advice)


def check_disk(request: Request, groups: list[Group], folder: Path, finished: np.ndarray) -> None:
    """Refuse a sweep whose jobs that are not `finished` [job] exceed the free space in `folder`."""
    waiting = (~finished).reshape(-1, request.seeds).sum(1)
    needed = sum(
        int(waiting[g.settings].sum()) * (g.signature.bytes + _record_bytes(request, groups)) for g in groups
    )
    free = shutil.disk_usage(next(path for path in (folder, *folder.parents) if os.path.exists(path))).free
    if needed > free:
        raise _too_large(request, needed, f"disk space in {folder}", free, _SPLIT)


_SPLIT = "ask for less, or split the seeds with first_seed"


def _too_large(request: Request, needed: int, what: str, free: int, advice: str) -> UsageError:
    return UsageError(
        f"{len(request.setups):,} settings × {request.seeds:,} seeds × {request.episodes:,} episodes need "
        f"{needed / 1e9:,.3f} GB of {what}, and {free / 1e9:,.3f} GB is free; {advice}"
    )
