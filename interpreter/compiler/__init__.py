"""From the core tree to Python code, direct and resumable."""
