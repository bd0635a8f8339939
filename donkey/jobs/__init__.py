"""The Job, and each link of Dna around it."""
