"""Spreading a job's files over a Dask cluster. Workers only stage; the parent alone commits."""
