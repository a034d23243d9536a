"""Writing files so that a failure is one clear error, and loses nothing."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from lwr_jax.errors import RunFolderError

Location = str | os.PathLike[str]
TEMPORARY = ".tmp"


def expanded(path: Location) -> Path:
    """`path` with a leading `~` or `~user` expanded. If there is no such user, it is an ordinary name."""
    return Path(os.path.expanduser(path))


@contextlib.contextmanager
def writing(path: Path) -> Iterator[None]:
    """Turn a failure to write `path`, or within it, into a `RunFolderError`."""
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
