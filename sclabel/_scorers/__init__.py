"""Methods that score rows against marker sets."""
