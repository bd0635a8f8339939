"""Writing to each database by its bulk path. `databases` has the connecting and the reading."""
