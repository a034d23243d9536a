"""The parking tasks and their agents."""

from lwr_jax.agents.base import Agent
from lwr_jax.agents.kfm.corrected import CorrectedKfm
from lwr_jax.agents.kfm.paper import PaperKfm
from lwr_jax.envs.parking import Parking
from lwr_jax.sweeps.preset import Preset

AGENTS: dict[str, Agent] = {"kfm": CorrectedKfm(), "kfm-paper": PaperKfm()}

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
