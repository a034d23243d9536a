"""Summaries, reports and pictures of runs."""
