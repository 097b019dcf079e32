"""The benchmark driver behind benches/run."""
