"""Methods that learn labels from a reference."""
