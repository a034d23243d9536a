"""What the processes of one sweep tell each other. With a single process, all of it is trivial.

Messages go through JAX's coordination service, since a collective gives up on a process that is half a
minute late, and cannot be interrupted.
"""

import contextlib
import itertools
import signal
import threading
import time
from collections.abc import Iterator
from typing import Any

import jax

from lwr_jax.errors import RunFolderError

POLL_SECONDS = 0.1
TERMINATED = 128 + signal.SIGTERM
_sweeps = itertools.count()


class Cluster:
    """The processes that run one sweep together."""

    def __init__(self) -> None:
        self.index, self.size = jax.process_index(), jax.process_count()
        self._prefix = f"lwr_jax/{next(_sweeps)}"

    @property
    def leader(self) -> bool:
        """Whether this process holds the run folder for all."""
        return self.index == 0

    def send(self, topic: str, message: str = "") -> None:
        """Leave a message for all. Each process sends at most one on a topic."""
        if self.size > 1:
            _store().key_value_set(f"{self._prefix}/{topic}/{self.index}", f":{message}")

    def receive(self, topic: str, count: int) -> list[str]:
        """The messages on `topic` in order of process, once there are `count`, however long that takes."""
        while len(messages := self._messages(topic)) < count:
            self.pause()
        return [messages[index] for index in sorted(messages)]

    def gather(self, topic: str, message: str = "") -> list[str]:
        """Each process's message. Also a barrier."""
        self.send(topic, message)
        return self.receive(topic, self.size) if self.size > 1 else [message]

    def pause(self) -> None:
        """Wait a moment, unless another process has stopped."""
        self.stop_with_others()
        time.sleep(POLL_SECONDS)

    def stop_with_others(self) -> None:
        """Raise if another process has been interrupted or has failed."""
        for index, reason in self._messages("stopped").items() if self.size > 1 else ():
            raise RunFolderError(f"process {index} stopped: {reason}") if reason else SystemExit(TERMINATED)

    def _messages(self, topic: str) -> dict[int, str]:
        found = _store().key_value_dir_get(f"{self._prefix}/{topic}/")
        return {int(key.rpartition("/")[2]): value[1:] for key, value in found}


def _store() -> Any:
    from jax._src import distributed  # JAX has no public name for it, so only a cluster depends on this one.

    return distributed.global_state.client


@contextlib.contextmanager
def joined() -> Iterator[Cluster]:
    """A sweep's cluster. SIGTERM unwinds as Ctrl-C does, so that work is saved, and the others follow."""
    cluster = Cluster()
    # JAX's own handler, which swallows SIGTERM, looks like the default from Python.
    ours = (
        threading.current_thread() is threading.main_thread()
        and signal.getsignal(signal.SIGTERM) == signal.SIG_DFL
    )
    if ours:
        signal.signal(signal.SIGTERM, _leave)
    try:
        yield cluster
    except BaseException as error:
        cluster.send("stopped", (str(error) or repr(error)) if isinstance(error, Exception) else "")
        raise
    finally:
        if ours:
            signal.signal(signal.SIGTERM, signal.SIG_DFL)


def _leave(number: int, frame: Any) -> None:
    raise SystemExit(TERMINATED)
