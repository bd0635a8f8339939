"""What several parts share about a file format."""
