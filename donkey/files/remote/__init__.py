"""Files on other machines. A store's library is imported only when a job names that store."""
