"""From first labels to the finished annotation."""
