"""`donkey import`: the job file for an Embulk configuration."""
