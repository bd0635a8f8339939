"""Rows from a paged JSON API."""

from donkey.slurpers.api.slurper import ApiSlurper

__all__ = ["ApiSlurper"]
