"""The loops that take a block of runs to their horizon."""
