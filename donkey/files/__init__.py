"""How bytes arrive and leave: globs, compression and atomic replacement."""
