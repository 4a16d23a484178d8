"""The back end that emits Python, in direct and in continuation-passing style."""
