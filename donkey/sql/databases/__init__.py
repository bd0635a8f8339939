"""Connecting to each database, and its own quickest ways in and out."""
