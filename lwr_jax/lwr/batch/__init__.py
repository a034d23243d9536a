"""Fitting to rows that are all at hand."""

from lwr_jax.lwr.batch.refinement import Refinement, refine

__all__ = ["Refinement", "refine"]
