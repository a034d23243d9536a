"""A run folder's `run.json`: what was asked for, and which machines have worked on it."""

import dataclasses
import importlib.metadata
import json
import platform
from pathlib import Path
from typing import Any, NamedTuple

import jax

from lwr_jax import __version__
from lwr_jax.errors import RunFolderError
from lwr_jax.files import atomically
from lwr_jax.sweeps.request import Request, checksum
from lwr_jax.sweeps.storage import format_1

FORMAT_VERSION = 2


def describe_machine() -> dict[str, Any]:
    """The library versions and devices of this process."""
    versions = {name: importlib.metadata.version(name) for name in ("jax", "jaxlib", "numpy")}
    return {
        "versions": versions | {"lwr-jax": __version__, "python": platform.python_version()},
        "device": jax.local_devices()[0].device_kind,
        "devices": jax.device_count(),
        "processes": jax.process_count(),
        "architecture": platform.machine(),
    }


class Manifest(NamedTuple):
    """The contents of `run.json`."""

    request: Request
    id: str  # that the folder's array files carry
    machines: list[dict[str, Any]]
    format_1_request: dict[str, Any] | None = None  # to read the array files of that format by

    @staticmethod
    def read(path: Path) -> "Manifest":
        """The manifest at `path`, of this or an earlier format."""
        try:
            data = json.loads(path.read_bytes())
            version, request = data["format_version"], data["request"]
            if version <= FORMAT_VERSION:
                if (format_1.digest if version == 1 else checksum)(request) != data["digest"]:
                    raise ValueError("the request does not match its digest")
                if version == 1:
                    return Manifest(
                        format_1.upgrade_request(request), data["digest"], data["machines"], request
                    )
                return Manifest(Request(**request), data["id"], data["machines"], data["format_1_request"])
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise RunFolderError(
                f"{path} is damaged or unreadable ({error}); restore it from a copy"
            ) from error
        raise RunFolderError(
            f"{path.parent} has format version {version}, and this lwr_jax reads up to "
            f"version {FORMAT_VERSION}; upgrade lwr_jax"
        )

    def write(self, path: Path) -> None:
        """Replace the file at `path`, whole or not at all."""
        request = dataclasses.asdict(self.request)
        data = {"format_version": FORMAT_VERSION, "digest": checksum(request)} | self._asdict()
        with atomically(path) as file:
            file.write(json.dumps(data | {"request": request}, indent=1).encode())
