"""The calls that join the engine to labelled results, and the store that keeps their work."""

from bandit_jax.experiment import measures

__all__ = ["measures"]
