"""Reading XML records: their shape is learnt as they are parsed, and gives the columns."""
