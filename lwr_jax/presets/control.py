"""The control tasks and their agents."""

from lwr_jax.agents.base import Agent
from lwr_jax.agents.coordinates import Coordinates
from lwr_jax.agents.planning import GridRegression, Planner, PlanningActorCritic, ValueIteration, WorldModel
from lwr_jax.agents.sarsa import Sarsa
from lwr_jax.agents.values import AdaptiveModels, BlendedModels, Tiles
from lwr_jax.envs.acrobot import Acrobot
from lwr_jax.envs.cartpole import CartPole
from lwr_jax.envs.mountain_car_continuous import MountainCarContinuous
from lwr_jax.envs.pendulum import Pendulum
from lwr_jax.sweeps.preset import Preset

POLE_PLANNER = Planner(
    nodes=11**4,
    model=WorldModel(dynamics=GridRegression(units=3**4, initial_covariance=100.0), saturation=1.0),
    critic=ValueIteration(backups=15, curiosity=0.0),
)
POLE_SARSA = Sarsa(
    values=BlendedModels(
        alpha=0.2, initial_value=100.0, units=4**4, width=0.5, slope_scale=1.5, trace_decay=0.7
    ),
    gamma=0.99,
)
POLE_ADAPTIVE = POLE_SARSA.replace(
    values=AdaptiveModels(
        alpha=0.2, initial_value=100.0, units=3**4, spare=175, width=0.5, slope_scale=1.5, trace_decay=0.7
    )
)
POLE_TILES = Sarsa(
    values=Tiles(
        alpha=0.1, initial_value=100.0, tilings=16, tiles=4, entries=2**14, trace_decay=0.7, horizon=64
    ),
    gamma=0.99,
)

# The joints reach the goal long before they reach their speed limits.
JOINTS = Coordinates(angles=2, reach=(1.0, 1.0, 0.44, 0.39))
ACROBOT_PLANNER = Planner(
    nodes=15**4,
    slowing=0.7,
    coordinates=JOINTS,
    model=WorldModel(dynamics=GridRegression(units=5**4, width=0.4, initial_covariance=30.0), blur=0.7),
    critic=ValueIteration(backups=20, hold=1),
)
ACROBOT_SARSA = Sarsa(
    values=BlendedModels(alpha=0.5, units=4**4, slope_scale=0.5), gamma=0.99, epsilon=0.0, coordinates=JOINTS
)
ACROBOT_ADAPTIVE = ACROBOT_SARSA.replace(
    values=AdaptiveModels(
        alpha=0.5,
        units=3**4,
        spare=175,
        slope_scale=0.5,
        growing=AdaptiveModels.growing.replace(split_after=10.0),
    )
)
ACROBOT_TILES = Sarsa(
    values=Tiles(alpha=0.45, initial_value=-30.0, tilings=32, tiles=4, entries=2**15, horizon=64),
    gamma=0.995,
    epsilon=0.0,
    coordinates=JOINTS,
)

PENDULUM_AGENT = PlanningActorCritic(
    epsilon=0.05,
    coordinates=Coordinates(angles=1),
    critic=ValueIteration(gamma=0.99, backups=40, hold=1, curiosity=0.0),
)
THROTTLE_AGENT = PlanningActorCritic(critic=ValueIteration(gamma=0.999, hold=4, unseen_value=100.0))


POLE_METHODS = {"planning": POLE_PLANNER, "sarsa": POLE_SARSA, "adaptive": POLE_ADAPTIVE}
ACROBOT_METHODS = {"planning": ACROBOT_PLANNER, "sarsa": ACROBOT_SARSA, "adaptive": ACROBOT_ADAPTIVE}

# For a task that has no preset: nothing here assumes angles, or a number of observations.
DISCRETE_AGENTS: dict[str, Agent] = {
    "lwr": Planner(nodes=2**14, model=WorldModel(dynamics=GridRegression(units=256), saturation=1.0)),
    "tiles": Sarsa(values=Tiles(alpha=0.3, tilings=16, tiles=6, entries=2**16), gamma=0.99),
}
CONTINUOUS_AGENTS: dict[str, Agent] = {"lwr-actor-critic": PlanningActorCritic(nodes=2**14)}

PRESETS = {
    "cartpole": Preset(CartPole(), {"lwr": POLE_METHODS, "tiles": POLE_TILES}, 200, 20),
    "acrobot": Preset(Acrobot(), {"lwr": ACROBOT_METHODS, "tiles": ACROBOT_TILES}, 200, 50),
    "pendulum": Preset(Pendulum(), {"lwr-actor-critic": PENDULUM_AGENT}, 50, 100),
    "mountain-car-continuous": Preset(MountainCarContinuous(), {"lwr-actor-critic": THROTTLE_AGENT}, 50, 20),
}
