"""`auto`, the default, which chooses an algorithm and checks its answer."""
