"""What happens to rows on the way: a module or a package per Gargler, and `shared`."""
