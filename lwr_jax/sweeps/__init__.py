"""Seed sweeps: presets, the training loop, batching over devices, the run folder and statistics."""
