"""What a user would write without Donkey. Each module imports only what its peer needs."""
