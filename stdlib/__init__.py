"""Values and primitives. Nothing here knows how programs are read, compiled or inferred."""
