"""`Cells`: the view of a matrix that hides its storage, its scale, blocks, threads and dask."""
