"""What several Garglers use."""
