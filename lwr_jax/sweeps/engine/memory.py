"""How much memory this process may still take."""

from collections.abc import Iterator
from pathlib import Path

import psutil

MEMBERSHIP, CONTROL_GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
# The folder, the limit's file and the count of memory that cannot be dropped, in versions 2 and 1.
HIERARCHIES = {"": ("", "memory.max", "anon"), "memory": ("memory", "memory.limit_in_bytes", "total_rss")}


def available_memory() -> int:
    """Bytes, within the limit that a container or a scheduler such as SLURM has set."""
    return min([psutil.virtual_memory().available, *_room_in_control_groups()])


def _room_in_control_groups() -> Iterator[int]:
    for line in _text(MEMBERSHIP).splitlines():
        _, controller, own = line.split(":", 2)
        if controller in HIERARCHIES:
            folder, limit_file, used = HIERARCHIES[controller]
            for group in (Path(own.lstrip("/")), *Path(own.lstrip("/")).parents):
                path = CONTROL_GROUPS / folder / group
                if (limit := _text(path / limit_file).strip()).isdigit():
                    counts = dict(row.split()[:2] for row in _text(path / "memory.stat").splitlines())
                    yield max(int(limit) - int(counts.get(used, 0)), 0)


def _text(path: Path) -> str:
    try:
        return path.read_text()
    except OSError:
        return ""
