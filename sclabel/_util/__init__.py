"""What any program needs: types, messages, options, threads, compilation, files and tables."""
