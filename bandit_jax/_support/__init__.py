"""Checks on input, and safe writing of files."""
