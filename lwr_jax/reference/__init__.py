"""The papers' algorithms in float64 NumPy: the test oracle and the speed baseline. Imports no JAX."""
