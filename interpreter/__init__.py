"""From source to posterior: reader, compilers, inference and the Interpreter."""
