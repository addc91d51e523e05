"""What a method returns, the record of a run, and the one writer and reader of results."""
