"""The sizes and settings of a reproduction, and the runs that its experiments share."""

import dataclasses
from typing import Any

import numpy as np

from lwr_jax import lwr
from lwr_jax.api import sweep
from lwr_jax.experiments.cross_sweep import Trials, run_trials
from lwr_jax.sweeps.run import Run

# The paper gives no settings for its regression. This one set serves every table.
REGRESSION = lwr.Config(forgetting=0.999, center_rate=0.1, metric_rate=0.03)
LWR_SEEDS, PARKING_SEEDS = 100, 20
# Defaults were tuned on seeds below this one.
FIRST_SEED = 10_000


@dataclasses.dataclass
class Study:
    """The sizes of a reproduction. It remembers its runs, so experiments can share them."""

    seeds: int | None = None
    first_seed: int = FIRST_SEED
    episodes: int | None = None
    regression: lwr.Config = REGRESSION
    _done: dict[Any, Any] = dataclasses.field(default_factory=dict, init=False)

    def trials(
        self, placement: str, rule: str = "least-squares", shift: tuple[float, float] = (0.0, 0.0)
    ) -> Trials:
        """10,000 samples for least squares and 20,000 for the delta rule, as in the paper."""
        if (key := (placement, rule, shift)) not in self._done:
            seeds = self.first_seed + np.arange(self.seeds or LWR_SEEDS)
            config = self.regression.replace(placement=placement, rule=rule)
            self._done[key] = run_trials(config, seeds, 20_000 if rule == "delta" else 10_000, shift)
        return self._done[key]

    def run(self, task: str, agent: str, start: Run | None = None, **settings: Any) -> Run:
        """A sweep of this study's size, with one value for each of `settings`."""
        if (key := (task, agent, start, *settings.items())) not in self._done:
            self._done[key] = sweep(
                task,
                agent,
                seeds=self.seeds or (PARKING_SEEDS if task.startswith("parking") else LWR_SEEDS),
                first_seed=self.first_seed,
                episodes=self.episodes,
                settings=settings,
                start=start,
            )
        return self._done[key]
