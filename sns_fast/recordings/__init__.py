"""One reader for each source of recordings, the simulator, and label names."""
