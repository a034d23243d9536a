"""When finished and half-trained jobs are saved, and how a sweep picks them up again."""

import functools
import time
from collections import defaultdict
from pathlib import Path

import numpy as np

from lwr_jax.sweeps.engine.arrays import Arrays, concatenate, rows, size_in_bytes, under
from lwr_jax.sweeps.engine.blocks import Block, Group
from lwr_jax.sweeps.request import Request
from lwr_jax.sweeps.results import Results
from lwr_jax.sweeps.storage.folder import RunFolder

# A crash costs at most a tenth of the time spent so far, within these limits in seconds.
SHORTEST_INTERVAL, LONGEST_INTERVAL = 0.5, 60.0
# Saving half-trained states, which can be large, takes at most this share of the time.
SAVING_SHARE = 0.02
UNSAVED_BYTES = 2**21


class Checkpoints:
    """Keeps `results` and a run folder in step."""

    def __init__(self, folder: RunFolder, request: Request, results: Results) -> None:
        self.folder, self.request, self.results = folder, request, results
        self._record = under(results.columns, "training") | under(results.columns, "curve")
        self._absorbed: set[Path] = set()
        self._resumable: dict[int, tuple[Arrays, int]] = {}
        self._unsaved: dict[Group, list[Arrays]] = defaultdict(list)
        self._unsaved_bytes = 0
        self._generations: list[list[Path]] = []
        self._began = time.monotonic()
        self._due = self._began + SHORTEST_INTERVAL

    def absorb_finished(self) -> None:
        """Take in the finished files not yet seen, which an earlier attempt or another process wrote."""
        for path in sorted(set(self.folder.files("finished")) - self._absorbed):
            self._absorb(path, self.folder.read(path, self.request))

    def _absorb(self, path: Path, part: Arrays) -> None:
        self.results.add(part, functools.partial(self.folder.read, path, self.request))
        self._absorbed.add(path)

    def absorb_partial(self) -> None:
        """Any saved moment of a job leads to the same result, so the newest is taken."""
        finished = self.results.finished
        for path in self.folder.files("partial"):
            part = self.folder.read(path, self.request)
            self._resumable |= {job: (part, row) for row, job in enumerate(part["jobs"]) if not finished[job]}

    def restore(self, block: Block, progress: Arrays) -> Arrays:
        """`progress`, with the lanes of jobs that were under way put back as they were.

        A job that an earlier release saved with other arrays starts again.
        """
        found = [
            (job, lane) for job, lane in zip(block.jobs, block.lanes, strict=True) if job in self._resumable
        ]
        if found:
            progress = {name: np.array(array) for name, array in progress.items()}
        for job, lane in found:
            part, row = self._resumable.pop(job)
            part = {"outside": np.zeros_like(part["episode"])} | part
            if all(name in part and part[name].shape[1:] == x.shape[1:] for name, x in progress.items()):
                for name, array in progress.items():
                    array[lane] = part[name][row]
                for name in self._record.keys() & part.keys():
                    self._record[name][job] = part[name][row]
        return progress

    def add(self, group: Group, part: Arrays) -> None:
        """Take finished jobs, which are written once there are enough of them."""
        self._unsaved[group].append(part)
        self._unsaved_bytes += size_in_bytes(part.values())
        if self._unsaved_bytes > UNSAVED_BYTES:
            self._save_finished()

    @property
    def due(self) -> bool:
        """Whether it is time to `save`."""
        return time.monotonic() >= self._due

    def save(self, under_way: dict[Block, Arrays]) -> None:
        """Write the finished jobs, and the progress of the blocks `under_way`."""
        self._save_finished()
        began = time.monotonic()
        self._save_partial(under_way)
        now = time.monotonic()
        interval = min(max((now - self._began) / 10, SHORTEST_INTERVAL), LONGEST_INTERVAL)
        self._due = now + max(interval, (now - began) / SAVING_SHARE)

    def _save_finished(self) -> None:
        for group in list(self._unsaved):
            part = concatenate(self._unsaved.pop(group))
            self._absorb(self.folder.write("finished", self.request, part), part)
        self._unsaved_bytes = 0

    def _save_partial(self, under_way: dict[Block, Arrays]) -> None:
        parts = defaultdict(list)
        for block, progress in under_way.items():
            record = rows(self._record, block.jobs)
            parts[block.group].append({"jobs": block.jobs} | block.extract(progress) | record)
        self._generations.append(
            [self.folder.write("partial", self.request, concatenate(p)) for p in parts.values()]
        )
        # The one before the newest stays, in case the newest is damaged.
        if len(self._generations) > 2:
            for path in self._generations.pop(0):
                path.unlink(missing_ok=True)
