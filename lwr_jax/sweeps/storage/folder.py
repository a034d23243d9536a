"""The run folder: a manifest, and array files that appear whole or not at all and are never changed."""

import contextlib
import functools
import os
import time
import uuid
from collections.abc import Iterator
from pathlib import Path

import filelock
import jax
import numpy as np

from lwr_jax.errors import RunFolderError
from lwr_jax.files import TEMPORARY, Location, atomically, expanded, writing
from lwr_jax.sweeps.engine.arrays import Arrays
from lwr_jax.sweeps.request import Request
from lwr_jax.sweeps.storage import format_1
from lwr_jax.sweeps.storage.manifest import Manifest, describe_machine

MANIFEST, LOCK, ARRAYS = "run.json", ".lock", "seeds"


class RunFolder:
    """The files of one run."""

    def __init__(self, path: Location) -> None:
        self.path = expanded(path).absolute()

    @property
    def exists(self) -> bool:
        """Whether it has a manifest."""
        return os.path.exists(self.path / MANIFEST)

    @functools.cached_property
    def manifest(self) -> Manifest:
        """As it was when first read, or last written."""
        if not self.exists:
            raise RunFolderError(f"{self.path} is not a run folder: it has no {MANIFEST}")
        return Manifest.read(self.path / MANIFEST)

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """Hold the folder, which is created if need be. One with other people's files in it is refused."""
        lock = filelock.FileLock(self.path / LOCK, blocking=False)
        with writing(self.path):
            names = {path.name for path in self.path.glob("*")} - {LOCK, ARRAYS, MANIFEST + TEMPORARY}
            if (names or self.files("*")) and not self.exists:
                raise RunFolderError(f"{self.path} is not empty and has no {MANIFEST}; choose another folder")
            (self.path / ARRAYS).mkdir(parents=True, exist_ok=True)
            try:
                lock.acquire()
            except filelock.Timeout:
                raise RunFolderError(
                    f"{self.path} is in use by another process; if none is running, as after a job was "
                    f"killed on a file system without locks, delete {self.path / LOCK}"
                ) from None
        try:
            # Another process may have come and gone before the lock was taken.
            vars(self).pop("manifest", None)
            self._remove(f"*{TEMPORARY}")
            yield
        finally:
            lock.release()

    def record(self, request: Request) -> None:
        """Make the manifest say that this machine works on `request`."""
        old = self.manifest if self.exists else None
        new = old._replace(request=request) if old else Manifest(request, request.digest, [])
        if (machine := describe_machine()) not in new.machines:
            new = new._replace(machines=[*new.machines, machine])
        if new != old:
            new.write(self.path / MANIFEST)
        self.manifest = new

    def files(self, kind: str) -> list[Path]:
        """The `finished` or `partial` files, oldest first."""
        return sorted((self.path / ARRAYS).glob(f"{kind}-*.npz"))

    def write(self, kind: str, request: Request, arrays: Arrays) -> Path:
        """Save a `finished` or `partial` file of `arrays`, whose rows are the `jobs` among them."""
        path = self.path / ARRAYS / f"{kind}-{time.time_ns()}-{uuid.uuid4().hex}-{jax.process_index()}.npz"
        setting, seed = np.divmod(arrays["jobs"], request.seeds)
        columns = {name: array for name, array in arrays.items() if name != "jobs"}
        with atomically(path) as file:
            np.savez(
                file, digest=self.manifest.id, setting=setting, seed=seed + request.first_seed, **columns
            )
        return path

    def read(self, path: Path, request: Request) -> Arrays:
        """All of a file, so that each array's checksum is verified, with its rows as `jobs` of `request`."""
        try:
            with path.open("rb") as handle, np.load(handle, allow_pickle=False) as file:
                arrays = dict(file)
            if arrays.pop("digest") != self.manifest.id:
                raise ValueError("it belongs to another run")
        except FileNotFoundError as error:
            raise RunFolderError(
                f"{path} is gone; if the folder has been moved, load the run again from its new place"
            ) from error
        # Damaged bytes surface from zipfile and NumPy's header parser as almost any exception.
        except Exception as error:
            raise RunFolderError(
                f"{path} is damaged or unreadable ({error}); delete it and repeat the sweep's command, "
                "which keeps the other files and trains this one's seeds again"
            ) from error
        if "jobs" in arrays and self.manifest.format_1_request:
            arrays = format_1.upgrade_arrays(arrays, self.manifest.format_1_request)
        return arrays | {"jobs": arrays["setting"] * request.seeds + arrays["seed"] - request.first_seed}

    def remove_partial_files(self) -> None:
        """Once every job is finished."""
        self._remove("partial-*.npz")

    def _remove(self, pattern: str) -> None:
        for path in (self.path / ARRAYS).glob(pattern):
            path.unlink()
