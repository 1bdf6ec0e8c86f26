"""Measures the real binary beside its peers. bench/run is the way in."""
