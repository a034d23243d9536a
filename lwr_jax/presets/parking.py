"""The parking tasks and their agents."""

from lwr_jax.agents import Agent, CorrectedKfm, DiscretisedSarsa, PaperKfm, Sarsa
from lwr_jax.agents.kfm.base import critics
from lwr_jax.agents.values import Tiles
from lwr_jax.envs.parking import Parking
from lwr_jax.presets.parking_knowledge import MotionAndSteering, MotionAndTurn, Pose, PoseAndDistances
from lwr_jax.sweeps.preset import Preset

KFM = CorrectedKfm(
    features=Pose(),
    coding=MotionAndTurn(),
    critic=critics(10.0)["tiles"],  # Optimism draws the car to poses that it has not tried.
    error_scale=1.0,
    correction=0.7,
)
KFM_PAPER = PaperKfm(features=PoseAndDistances(), coding=MotionAndSteering(), error_scale=1.0)
TILES = DiscretisedSarsa(
    sarsa=Sarsa(
        values=Tiles(alpha=0.3, initial_value=10.0, tiles=11, entries=2**14, trace_decay=0.7, horizon=16),
        gamma=0.99,
    ),
    levels=(2.0, 5.0),
    features=Pose(),
)
AGENTS: dict[str, Agent] = {"kfm": KFM, "kfm-paper": KFM_PAPER, "tiles": TILES}

FIXED = Parking(
    start_x=4.0, start_y=-7.0, start_heading=-60.0, spread_x=0.0, spread_y=0.0, spread_heading=0.0
)
ANY_HEADING = Parking(
    max_steps=120,
    start_y=-7.5,
    spread_x=6.0,
    spread_y=2.5,
    spread_heading=180.0,
    heading_weight=5.0,
    collision_cost=0.5,
)

PRESETS = {
    "parking-fixed": Preset(FIXED, AGENTS, episodes=4000, evaluation_episodes=1),
    "parking": Preset(Parking(), AGENTS, episodes=4000, evaluation_episodes=300),
    "parking-any-heading": Preset(ANY_HEADING, AGENTS, episodes=8000, evaluation_episodes=300),
}
