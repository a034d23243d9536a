"""The two papers' tables and figures, computed afresh."""
