"""One module for each command, and the options and loading that they share."""
