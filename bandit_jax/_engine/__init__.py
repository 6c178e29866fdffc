"""Runs any `Game`: the loops over rounds, the batching over runs, and devices."""
