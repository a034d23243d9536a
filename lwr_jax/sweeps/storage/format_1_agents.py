"""The planners and KFM agents of format version 1, whose settings and states have changed since."""

from typing import Any

import jax
import numpy as np

from lwr_jax.agents import Planner, PlanningActorCritic
from lwr_jax.agents.kfm.corrected import QUEUE
from lwr_jax.agents.planning.lattice import side_within
from lwr_jax.envs import Box, Spaces
from lwr_jax.sweeps.engine.arrays import Arrays, pack, within

PLANNERS = {"planner": Planner, "planning-actor-critic": PlanningActorCritic}
FAR_AWAY = 100.0  # from the unit cube, for a unit that must never be active


def upgrade_setup(setup: dict[str, Any]) -> dict[str, Any]:
    """An encoded task and agent, whose classes already have their tags, with today's settings."""
    agent = setup["agent"]
    if agent["@class"] in PLANNERS:
        agent = _planner_settings(agent)
    elif agent["@class"] in ("corrected-kfm", "paper-kfm"):
        agent = _kfm_settings(dict(agent))
    return setup | {"agent": agent}


def upgrade_learners(arrays: Arrays, agent: dict[str, Any]) -> Arrays:
    """`arrays`, with one row a seed, with today's state of `agent`, encoded with its old settings."""
    old = within(arrays, "learner")
    if old and agent["@class"] in PLANNERS:
        others = {name: array for name, array in arrays.items() if not name.startswith("learner.")}
        return others | {f"learner.{name}": array for name, array in _planner_state(old, agent).items()}
    if old and agent["@class"] in ("corrected-kfm", "paper-kfm"):
        seeds, components, _ = (weights := old["memory.weights"]).shape
        new = {"errors": np.zeros((seeds, 2), weights.dtype)}
        if agent["@class"] == "corrected-kfm":
            new["pending.patterns"] = np.zeros((seeds, QUEUE + 1, components), weights.dtype)
            new["pending.waiting"] = new["pending.episodes"] = np.zeros(seeds, np.int32)
        return arrays | {f"learner.{name}": array for name, array in new.items()}
    return arrays


def _kfm_settings(agent: dict[str, Any]) -> dict[str, Any]:
    def part(tag: str, *names: str) -> dict[str, Any]:
        return {"@class": tag} | {name: agent.pop(name) for name in names}

    if agent["@class"] == "paper-kfm":
        features = part("parking-pose-and-distances", "distance_scale", "previous_scale")
        coding = part("parking-motion-and-steering", "steering_noise", "flip")
    else:
        features, coding = part("parking-pose"), part("parking-motion-and-turn", "steering_noise", "flip")
    return agent | {"features": features, "coding": coding, "error_scale": 1.0}


def _planner_settings(agent: dict[str, Any]) -> dict[str, Any]:
    angles = agent["coordinates"]["angles"]
    settings: dict[str, Any] = {
        name: agent[name] for name in ("@class", "epsilon", "slowing", "nodes", "levels") if name in agent
    }
    settings |= {
        "solver": "lattice",
        "angles": angles,
        "units": min(agent.get("actor", agent["model"]["dynamics"])["units"], 1024),
    }
    if "actor" in agent:
        settings["actor_units"] = agent["actor"]["units"] * 3**angles
    return settings | {
        "critic": {name: agent["critic"][name] for name in ("@class", "alpha", "gamma", "backups")}
    }


def _planner_state(old: Arrays, agent: dict[str, Any]) -> Arrays:
    """The tables and the actor carry over. The old model does not: today's is fitted to remembered steps."""
    settings = {
        name: value for name, value in _planner_settings(agent).items() if name not in ("@class", "critic")
    }
    angles, continuous, (low, high) = settings["angles"], "actor" in agent, (old["low"], old["high"])
    box = Box(
        *((sign,) * 2 * angles + tuple(end[0, angles:].tolist()) for sign, end in ((-1.0, low), (1.0, high)))
    )
    actions: int | Box = old["choices"].shape[1]
    if continuous:
        actions = Box(tuple(old["actor.low"][0].tolist()), tuple(old["actor.high"][0].tolist()))
    planner = PLANNERS[agent["@class"]](**settings)
    with jax.enable_x64(low.dtype == np.float64):
        blank = jax.device_get(pack(planner.init(jax.random.key(0), Spaces(box, actions))))

    place = low + old["point"] * (high - low)
    pairs = np.stack([np.cos(place[:, :angles]), np.sin(place[:, :angles])], -1).reshape(len(place), -1)
    choice = np.abs(old["choices"] - old["code"][:, None]).sum(-1).argmin(-1)
    known = {
        "lattice.chart.low": low,
        "lattice.chart.high": high,
        "lattice.values": old["plan.values"][:, None],
        "lattice.action_values": old["plan.action_values"][:, None],
        "schedule.episodes": old["episodes"],
        # The old plan is followed until there are enough steps for a new one.
        "schedule.next_plan": old["episodes"] + 10,
        "schedule.exploring": old["episodes"] + 10,
        "observation": np.hstack([pairs, place[:, angles:]]),
        "action": np.split(old["code"], 2, 1)[0] if continuous else choice[:, None],
    }
    if continuous:
        known |= _actor(old, agent["actor"], angles, settings["actor_units"])
    return {
        name: np.broadcast_to(known.get(name, array), (len(low), *array.shape)).astype(array.dtype)
        for name, array in blank.items()
    }


def _actor(old: Arrays, settings: dict[str, Any], angles: int, count: int) -> Arrays:
    """Its fields wrapped round each angle, so each unit gets a copy one turn to either side."""
    centers, coefficients = old["actor.fit.centers"], old["actor.fit.coefficients"]
    dimensions = centers.shape[1]
    for axis in np.eye(dimensions)[:angles, :, None]:
        centers = np.concatenate([centers - axis, centers, centers + axis], -1)
        coefficients = np.tile(coefficients, 3)
    deviation, spare = (
        settings["width"] / side_within(settings["units"], dimensions),
        count - centers.shape[-1],
    )
    return {
        "actor.fields.scale": deviation,
        "actor.fields.centers": np.pad(centers, ((0, 0), (0, 0), (0, spare)), constant_values=FAR_AWAY)
        / deviation,
        "actor.coefficients.local": np.pad(coefficients, ((0, 0), (0, 0), (0, 0), (0, spare))),
    }
