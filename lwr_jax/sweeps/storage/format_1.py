"""Reading run folders of format version 1, which release 0.1.0 wrote. It named classes by module path."""

import dataclasses
import re
from typing import Any

from lwr_jax.sweeps.engine.arrays import Arrays
from lwr_jax.sweeps.request import Request, checksum
from lwr_jax.sweeps.storage.format_1_agents import upgrade_learners, upgrade_setup

TAGS = {
    "sweeps.settings.Setup": "setup",
    "envs.acrobot.Acrobot": "acrobot",
    "envs.cartpole.CartPole": "cartpole",
    "envs.gymnax_adapter.Gymnax": "gymnax",
    "envs.mountain_car.MountainCar": "mountain-car",
    "envs.mountain_car_continuous.MountainCarContinuous": "mountain-car-continuous",
    "envs.parking.Parking": "parking",
    "envs.pendulum.Pendulum": "pendulum",
    "agents.coordinates.Coordinates": "coordinates",
    "agents.coordinates.SarsaInCoordinates": "sarsa",
    "agents.sarsa.Sarsa": "sarsa",
    "agents.values.adaptive.AdaptiveModels": "adaptive-models",
    "agents.values.blended.BlendedModels": "blended-models",
    "agents.values.paper.PaperModels": "paper-models",
    "agents.values.table.Table": "table",
    "agents.values.tiles.Tiles": "tiles",
    "agents.planning.actor_critic.PlanningActorCritic": "planning-actor-critic",
    "agents.planning.critic.ValueIteration": "value-iteration",
    "agents.planning.planner.Planner": "planner",
    "agents.kfm_corrected.CorrectedKfm": "corrected-kfm",
    "agents.kfm_paper.PaperKfm": "paper-kfm",
    "kfm.memory.Config": "kfm-memory",
    "lwr.growth.Rule": "growth-rule",
    "lwr.own_error.Rule": "own-error-rule",
    "lwr.paper.Config": "lwr-paper-config",
    "lwr.adaptive.Adaptive": "lwr-adaptive",
    "lwr.refinement.Refinement": "lwr-refinement",
}
# These only passed everything on to their `method`, and had no state of their own.
SELECTORS = ("MountainCarLwr", "CartPoleLwr", "AcrobotLwr")


def digest(request: dict[str, Any]) -> str:
    """What format 1 stored to identify the `request` of its manifest."""
    return checksum({name: value for name, value in request.items() if name != "settings"})


def upgrade_request(request: dict[str, Any]) -> Request:
    """The `request` of a manifest, in today's terms."""
    return dataclasses.replace(
        Request(**request), setups=[upgrade_setup(_upgrade_config(setup)) for setup in request["setups"]]
    )


def upgrade_arrays(arrays: Arrays, request: dict[str, Any]) -> Arrays:
    """An array file of the run that `request` describes, in today's terms. Its jobs share a structure."""
    setting, seed = divmod(arrays.pop("jobs"), request["seeds"])
    arrays = upgrade_learners(arrays, _upgrade_config(request["setups"][setting[0]])["agent"])
    return arrays | {"setting": setting, "seed": seed + request["first_seed"]}


def _upgrade_config(data: Any) -> Any:
    if not isinstance(data, dict):
        return data
    if "@repr" in data:
        function = re.fullmatch(r"<function (\S+) at 0x\w+>", data["@repr"])
        return {"@function": f"__main__:{function[1]}"} if function else data
    path = data["@class"].removeprefix("lwr_jax.")
    if path.startswith("sweeps.presets.") and path.endswith(SELECTORS):
        return _upgrade_config(data["method"])
    fields = {name: _upgrade_config(value) for name, value in data.items()}
    return fields | {"@class": TAGS.get(path, data["@class"])}
