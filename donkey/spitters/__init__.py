"""Where rows go: a module per Spitter."""
