"""Problems that show a slate of L arms out of K in each round."""

from bandit_jax.multiplay import rewards, slates

__all__ = ["rewards", "slates"]
