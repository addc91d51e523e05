"""Numerical routines on plain arrays that several methods use."""
