"""Examples, batches, the one loop, launching and tracking."""
