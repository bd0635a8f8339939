"""Where rows come from: a module per Slurper."""
