"""Reading CSV, strictly and fast."""
