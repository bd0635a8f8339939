"""A module per area, each of whose `@case` functions sets up one race."""
