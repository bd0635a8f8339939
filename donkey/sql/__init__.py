"""What each database needs: literals, names, types, upserts and bulk loads."""
