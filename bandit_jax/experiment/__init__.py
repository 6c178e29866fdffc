"""The calls that join the engine to labelled results, and the store that keeps their work."""
