"""From a file to a job that reads it: what `donkey guess` finds out, and how it says so."""
