"""From a log of real clicks to an environment."""
