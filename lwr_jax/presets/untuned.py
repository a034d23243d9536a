"""The agents that any task gets, with no knowledge of it."""

from lwr_jax.agents import (
    Agent,
    CorrectedKfm,
    DiscretisedSarsa,
    PaperKfm,
    Planner,
    PlanningActorCritic,
    Sarsa,
)
from lwr_jax.agents.values import AdaptiveModels, BlendedModels, PaperModels, Table, Tiles
from lwr_jax.envs import Box, Spaces
from lwr_jax.sweeps.preset import Methods

EPISODES, EVALUATION_EPISODES = 200, 50
TILES = Sarsa(values=Tiles(alpha=0.3, tilings=16, tiles=6, entries=2**16), gamma=0.99)
GRID_UNITS = 256  # about as many local models as a grid is given


def agents_for(spaces: Spaces) -> dict[str, Agent | Methods]:
    """Every named agent, the default first. One that does not suit `spaces` says why when it is run."""
    continuous, inputs = isinstance(spaces.actions, Box), len(spaces.observations.low)
    side = min(max(int((GRID_UNITS + 0.5) ** (1 / inputs)), 2), 16)

    def suited(sarsa: Sarsa) -> Agent:
        return DiscretisedSarsa(sarsa=sarsa) if continuous else sarsa

    local = {
        "sarsa": BlendedModels(alpha=0.3, units=side**inputs),
        "adaptive": AdaptiveModels(alpha=0.3, units=max(side * 2 // 3, 2) ** inputs, spare=128),
    }
    paper = PaperModels(alpha=0.05, units=min(side, 7) ** inputs)
    return {
        "lwr": {"planning": Planner()}
        | {name: suited(Sarsa(values=values, gamma=0.99)) for name, values in local.items()},
        "lwr-actor-critic": PlanningActorCritic(),
        "tiles": suited(TILES),
        "kfm": CorrectedKfm(),
        "kfm-paper": PaperKfm(),
        "lwr-paper": suited(Sarsa(values=paper)),
        "lwr-paper-fixed": suited(Sarsa(values=paper.replace(adapt=False))),
        "tabular": suited(Sarsa(values=Table(alpha=0.1, bins=side))),
    }
