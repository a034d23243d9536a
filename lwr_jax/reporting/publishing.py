"""Putting a report's files in a folder without replacing anybody else's."""

import contextlib
import hashlib
import json
import tempfile
from collections.abc import Iterator
from pathlib import Path

from lwr_jax.errors import UsageError
from lwr_jax.files import writing

# The digest of each file that a report wrote here.
RECORD = ".report.json"
OPENING = "# Report\n\nScore of a seed: "


@contextlib.contextmanager
def published(folder: Path) -> Iterator[Path]:
    """An empty folder to write a report in. Its files then replace those of the last report in `folder`.

    If that would overwrite any other file, or one that has been edited, nothing changes.
    """
    with writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder, prefix=".draft-") as name:
            yield (draft := Path(name))
            new, ours = {path.name: _digest(path) for path in sorted(draft.iterdir())}, _own_files(folder)
            for name in new:
                if (folder / name).exists() and name not in ours:
                    raise UsageError(
                        f"{folder / name} is not a report's own file, or has been edited; "
                        "move it, or choose another folder"
                    )
            (draft / RECORD).write_text(json.dumps({name: _digest(folder / name) for name in ours} | new))
            for name in [*new, RECORD]:
                (draft / name).replace(folder / name)


def _own_files(folder: Path) -> set[str]:
    files = {path.name: path for path in folder.iterdir() if path.is_file()}
    if RECORD in files:
        with contextlib.suppress(ValueError):
            recorded = json.loads(files[RECORD].read_bytes())
            return {
                name for name, path in files.items() if name in recorded and recorded[name] == _digest(path)
            }
    # Release 0.1.0 kept no record, but its page links its pictures.
    text = files["report.md"].read_text("utf-8", "replace") if "report.md" in files else ""
    if not text.startswith(OPENING):
        return set()
    return {
        name for name in files if name in ("report.md", "seeds.csv", "episodes.csv") or f"]({name})" in text
    }


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
