"""Judging labels and methods: metrics, curves, cross-validation, sweeps and robustness."""
