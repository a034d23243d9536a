"""Agents behind one protocol."""

from lwr_jax.agents.base import Agent
from lwr_jax.agents.sarsa import Sarsa

__all__ = ["Agent", "Sarsa"]
