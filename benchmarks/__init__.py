"""Benchmarks: each times or scores the product beside its peers, in one run."""
