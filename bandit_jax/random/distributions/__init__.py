"""Distributions of one reward or loss, given the arm's mean."""
