"""Mountain Car and its agents."""

from lwr_jax.agents.base import Agent
from lwr_jax.agents.planning import Planner, ValueIteration
from lwr_jax.agents.sarsa import Sarsa
from lwr_jax.agents.values import AdaptiveModels, BlendedModels, PaperModels, Table, Tiles
from lwr_jax.envs.mountain_car import MountainCar
from lwr_jax.sweeps.preset import Methods, Preset

PAPER_MODELS = PaperModels(alpha=0.05, metric=(70.0, 9000.0))
# The memory is enough for this task, and quicker. The lattice blurs the edge where one swing just suffices,
# and a low γ makes the agent bold enough to take it. Lower still, float32 would lose the goal of a weak car.
PLANNER = Planner(capacity=4096, critic=ValueIteration(gamma=0.97))
SARSA = Sarsa(
    values=BlendedModels(alpha=0.8, initial_value=-30.0, units=144, slope_scale=0.7), gamma=0.99, epsilon=0.0
)
ADAPTIVE = SARSA.replace(values=AdaptiveModels(alpha=0.5, initial_value=-30.0, units=49, spare=95))
TILES = Tiles(alpha=0.8, initial_value=-15.0, tilings=32, trace_decay=0.85, horizon=64)


AGENTS: dict[str, Agent | Methods] = {
    "lwr": {"planning": PLANNER, "sarsa": SARSA, "adaptive": ADAPTIVE},
    "lwr-paper": Sarsa(values=PAPER_MODELS),
    "lwr-paper-fixed": Sarsa(values=PAPER_MODELS.replace(adapt=False)),
    "tabular": Sarsa(values=Table(alpha=0.1, bins=30)),
    "tiles": Sarsa(values=TILES, gamma=0.99, epsilon=0.0),
}

PRESETS = {
    "mountain-car": Preset(MountainCar(), AGENTS, episodes=500, evaluation_episodes=50),
    "mountain-car-paper": Preset(MountainCar(max_steps=2000), AGENTS, episodes=500, evaluation_episodes=10),
}
