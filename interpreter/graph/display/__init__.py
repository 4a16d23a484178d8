"""A graph as a graphical model: as text, as DOT and as a picture."""
