"""Thompson sampling's quiet rounds, drawn in bulk with no change of distribution."""
