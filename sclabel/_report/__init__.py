"""One HTML file on a result, for a reader without Python."""
