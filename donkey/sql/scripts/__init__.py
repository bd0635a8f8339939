"""Generated scripts: the statements of their rows, and all that stands around those."""
