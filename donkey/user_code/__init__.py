"""Users' functions and Transformers: the rows they see, the calls, and their results."""
