"""The run folder: a manifest, and array files that appear whole or not at all and are never changed."""

import contextlib
import dataclasses
import importlib.metadata
import json
import os
import platform
import time
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

import filelock
import jax
import numpy as np

from lwr_jax import __version__
from lwr_jax.errors import RunFolderError
from lwr_jax.sweeps.engine.arrays import Arrays
from lwr_jax.sweeps.request import Request

FORMAT_VERSION = 1
MANIFEST, LOCK, ARRAYS, TEMPORARY = "run.json", ".lock", "seeds", ".tmp"


def describe_machine() -> dict[str, Any]:
    versions = {name: importlib.metadata.version(name) for name in ("jax", "jaxlib", "numpy")}
    return {
        "versions": versions | {"lwr-jax": __version__, "python": platform.python_version()},
        "device": jax.local_devices()[0].device_kind,
        "devices": jax.device_count(),
        "processes": jax.process_count(),
        "architecture": platform.machine(),
    }


@contextlib.contextmanager
def writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise RunFolderError(
            f"cannot write {path}: {error.strerror or error}; nothing saved earlier is lost"
        ) from error


@contextlib.contextmanager
def atomically(path: Path) -> Iterator[IO[bytes]]:
    """A file that takes the name `path` only once all of it is on the disk."""
    temporary = path.with_name(path.name + TEMPORARY)
    with writing(path):
        try:
            with temporary.open("wb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            temporary.replace(path)
        finally:
            temporary.unlink(missing_ok=True)


class RunFolder:
    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path).expanduser().absolute()

    @property
    def exists(self) -> bool:
        return os.path.exists(self.path / MANIFEST)

    def manifest(self) -> tuple[Request, list[dict[str, Any]]]:
        """The request, and the machines that have worked on it."""
        path = self.path / MANIFEST
        if not self.exists:
            raise RunFolderError(f"{self.path} is not a run folder: it has no {MANIFEST}")
        try:
            data = json.loads(path.read_bytes())
            if data["format_version"] <= FORMAT_VERSION:
                request = Request(**data["request"])
                if request.digest != data["digest"]:
                    raise ValueError("the request does not match its digest")
                return request, data["machines"]
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise RunFolderError(
                f"{path} is damaged or unreadable ({error}); restore it from a copy"
            ) from error
        raise RunFolderError(
            f"{self.path} has format version {data['format_version']}, and this lwr_jax reads up to "
            f"version {FORMAT_VERSION}; upgrade lwr_jax"
        )

    @contextlib.contextmanager
    def claim(self, request: Request) -> Iterator[None]:
        """Hold the folder for `request`, creating it or checking that it holds the same sweep."""
        self._check_holds_only(request)
        lock = filelock.FileLock(self.path / LOCK, blocking=False)
        with writing(self.path):
            (self.path / ARRAYS).mkdir(parents=True, exist_ok=True)
            try:
                lock.acquire()
            except filelock.Timeout:
                raise RunFolderError(f"{self.path} is in use by another process") from None
        try:
            # Again, since another process may have come and gone before the lock was taken.
            self._check_holds_only(request)
            self._remove(f"*{TEMPORARY}")
            if not self.exists:
                self.record_machine(request)
            yield
        finally:
            lock.release()

    def _check_holds_only(self, request: Request) -> None:
        if self.exists:
            if (stored := self.manifest()[0]).digest != request.digest:
                reason = stored.difference(request)
                raise RunFolderError(f"{self.path} holds a different run: {reason}; choose another folder")
        elif self.files("*") or {path.name for path in self.path.glob("*")} - {
            LOCK,
            ARRAYS,
            MANIFEST + TEMPORARY,
        }:
            raise RunFolderError(f"{self.path} is not empty and has no {MANIFEST}; choose another folder")

    def record_machine(self, request: Request) -> None:
        machines = self.manifest()[1] if self.exists else []
        if (machine := describe_machine()) not in machines:
            data = {
                "format_version": FORMAT_VERSION,
                "digest": request.digest,
                "machines": [*machines, machine],
            }
            with atomically(self.path / MANIFEST) as file:
                file.write(json.dumps(data | {"request": dataclasses.asdict(request)}, indent=1).encode())

    def files(self, kind: str) -> list[Path]:
        """The `finished` or `partial` files, oldest first."""
        return sorted((self.path / ARRAYS).glob(f"{kind}-*.npz"))

    def write(self, kind: str, request: Request, arrays: Arrays) -> Path:
        path = self.path / ARRAYS / f"{kind}-{time.time_ns()}-{jax.process_index()}.npz"
        with atomically(path) as file:
            np.savez(file, digest=request.digest, **arrays)
        return path

    def read(self, path: Path, request: Request) -> Arrays:
        """All of a file, so that each array's checksum is verified."""
        try:
            with path.open("rb") as handle, np.load(handle, allow_pickle=False) as file:
                arrays = dict(file)
            if arrays.pop("digest") != request.digest:
                raise ValueError("it belongs to another run")
        # Damaged bytes surface from zipfile and NumPy's header parser as almost any exception.
        except Exception as error:
            raise RunFolderError(
                f"{path} is damaged or unreadable ({error}); delete it and repeat the sweep's command, "
                "which keeps the other files and trains this one's seeds again"
            ) from error
        return arrays

    def remove_partial_files(self) -> None:
        self._remove("partial-*.npz")

    def _remove(self, pattern: str) -> None:
        for path in (self.path / ARRAYS).glob(pattern):
            path.unlink()
