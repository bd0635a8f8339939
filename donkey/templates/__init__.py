"""Text for each row: tokens, Jinja2 and escaping."""
