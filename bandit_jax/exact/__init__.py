"""Regret without sampling, for small problems."""
