"""Data files: CSV, TSV and JSON."""

from .files import atomic_write, read_text
from .reading import read_data
from .writing import csv_cell, plain_text, write_csv

__all__ = ["atomic_write", "csv_cell", "plain_text", "read_data", "read_text", "write_csv"]
