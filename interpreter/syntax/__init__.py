"""Source text, and the core tree that every back end reads."""
