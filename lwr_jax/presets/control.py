"""The control tasks and their agents."""

from lwr_jax.agents.coordinates import Coordinates
from lwr_jax.agents.planning import Planner, PlanningActorCritic, ValueIteration
from lwr_jax.agents.sarsa import Sarsa
from lwr_jax.agents.values import AdaptiveModels, BlendedModels, Tiles
from lwr_jax.envs.acrobot import Acrobot
from lwr_jax.envs.cartpole import CartPole
from lwr_jax.envs.mountain_car_continuous import MountainCarContinuous
from lwr_jax.envs.pendulum import Pendulum
from lwr_jax.envs.puddle_world import PuddleWorld
from lwr_jax.envs.swing_up import CartPoleSwingUp
from lwr_jax.sweeps.preset import Preset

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

THROTTLE_AGENT = PlanningActorCritic(critic=ValueIteration(gamma=0.999))
POLE_METHODS = {"planning": Planner(), "sarsa": POLE_SARSA, "adaptive": POLE_ADAPTIVE}
ACROBOT_METHODS = {
    "planning": Planner(solver="lattice", angles=2, slowing=0.7, units=384, epsilon=0.15),
    "sarsa": ACROBOT_SARSA,
    "adaptive": ACROBOT_ADAPTIVE,
}

PRESETS = {
    "cartpole": Preset(CartPole(), {"lwr": POLE_METHODS, "tiles": POLE_TILES}, 200, 20),
    "acrobot": Preset(Acrobot(), {"lwr": ACROBOT_METHODS, "tiles": ACROBOT_TILES}, 200, 50),
    "pendulum": Preset(Pendulum(), {"lwr-actor-critic": PlanningActorCritic(angles=1)}, 50, 100),
    "mountain-car-continuous": Preset(MountainCarContinuous(), {"lwr-actor-critic": THROTTLE_AGENT}, 50, 20),
    "puddle": Preset(PuddleWorld(), {"lwr": Planner()}, 200, 50),
    "swingup": Preset(CartPoleSwingUp(), {"lwr": Planner()}, 50, 20),
}
