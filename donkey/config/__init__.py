"""Properties to keys, and keys to the fields of a part."""
