"""The roles, and what passes between them."""
