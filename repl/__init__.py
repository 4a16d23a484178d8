"""The command line, the prompt and the notebook: the only code that touches a terminal."""
