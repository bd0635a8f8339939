"""What happens to rows on the way: a module per Gargler."""
