"""Tables' columns, keys and indexes: read from one database, and translated for another."""
