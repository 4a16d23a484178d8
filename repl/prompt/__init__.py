"""The line editor: highlighting, indentation, completion, signatures and history."""
