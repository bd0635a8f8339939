"""Reading JSON exactly, at the speed of a parser that isn't."""
