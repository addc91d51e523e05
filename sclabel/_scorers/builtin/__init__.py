"""Naming with the built-in types, by descending their tree."""
