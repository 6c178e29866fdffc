"""Every unstable interface of JAX and XLA, and the tricks that rest on them."""
