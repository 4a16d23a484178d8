"""What can be told about a program without running it."""
