"""The built-in cell types of human and mouse: their tables, and the tree that they make over a query's genes."""
