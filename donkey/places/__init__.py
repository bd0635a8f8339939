"""Where tables are kept: a file, a folder, a workbook or a database."""
