"""The path from AnnData through a method to the result."""
