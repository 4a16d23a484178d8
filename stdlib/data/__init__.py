"""Data files: CSV, TSV and JSON."""

from .files import atomic_write, read_text
from .reading import read_data
from .writing import plain_text, write_csv
