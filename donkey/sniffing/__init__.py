"""Finding the table in a file: its title, header, units, total and closing notes."""
