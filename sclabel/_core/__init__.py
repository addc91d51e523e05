"""What every method shares: input checks, scale, genes, storage, threads and the result."""
