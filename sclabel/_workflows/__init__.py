"""From checked input through a method to the result. Each workflow reads from top to bottom."""
