"""Gradients of regret, and tuning by them."""
