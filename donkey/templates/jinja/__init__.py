"""Jinja2 decides what a row's text is made of; the rules for tokens then escape its values."""
