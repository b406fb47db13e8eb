"""Planning, rendering, generation and verification of mixtures."""
