"""An nREPL server, through which an editor evaluates forms."""
