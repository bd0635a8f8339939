"""Which types a column of text may have with nothing lost: for `input.types` and for `guess`."""
