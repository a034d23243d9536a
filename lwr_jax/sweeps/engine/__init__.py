"""Runs the training loop for many seeds, in blocks, on cores, devices and machines."""
