"""What each primitive does to symbolic values."""
