"""JSON and JSON Lines, with every digit of every number."""
