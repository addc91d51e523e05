"""From an AnnData to checked arrays: matrix, scale, genes, empty cells and samples."""
