"""The cache: entries kept on disk, for later rows, later steps and later runs."""
