"""Quoted cells, masked so that a table's text can simply be split at its lines and separators.

A mask is a NUL, which no text file holds, and one more character.
"""

from __future__ import annotations

import re
from collections.abc import Iterator

BLOCK = 1 << 16
"""How many characters are split at a time, so that the pieces stay in the processor's cache."""
QUOTE = "\0\x10"
"""Stands on each side of a cell that was quoted."""
NEWLINE = "\0\x11"
PADDING = "\0\x17"
"""Stands around a quoted cell that has white space at an edge, so that trimming leaves it."""
_BETWEEN = "\0\x12"


def _masks(separator: str) -> dict[str, str]:
    return {"\r": "\0\x13", '"': "\0\x14", "\t": "\0\x15", separator: "\0\x16"}


def unify_line_ends(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def mask_quotes(text: str, separator: str) -> str:
    """A table's text with nothing special left in quoted cells. A stray quote stays as it is."""
    if '"' in text:
        blocks = []
        for pieces in _split_at_quotes(text, separator):
            pieces[1::2] = _mask_cells(pieces[1::2], separator)
            blocks.append(QUOTE.join(pieces))
        text = "".join(blocks)
    text = unify_line_ends(text)
    if separator == " ":
        text = re.sub("  +", " ", text.replace("\t", " "))
        return text.replace("\n ", "\n").replace(" \n", "\n").strip(" ")
    return text


def _mask_cells(cells: list[str], separator: str) -> list[str]:
    if [*map(str.strip, cells)] != cells:
        cells = [cell if cell == cell.strip() else PADDING + cell + PADDING for cell in cells]
    masks, text = {"\n": NEWLINE, **_masks(separator)}, _BETWEEN.join(cells)
    if not any(character in text for character in masks):
        return cells
    text = text.replace('""', '"')
    for character, mask in masks.items():
        text = text.replace(character, mask)
    return text.split(_BETWEEN)


def _split_at_quotes(text: str, separator: str) -> Iterator[list[str]]:
    """For each block of lines, what is outside quoted cells and what is inside them, by turns."""
    edge, padding = (" \t", "") if separator == " " else (re.escape(separator), " *")
    inner, start = f"[^{edge}\r\n]", 0
    # While every quote is at the edge of a cell, a plain split is right and is far quicker.
    while start < len(text):
        end = text.find("\n", start + BLOCK) + 1 or len(text)
        pieces = text[start:end].split('"')
        outside = '"'.join([pieces[0], *set(pieces[2:-1:2]), pieces[-1]] if pieces[1:] else [])
        if len(pieces) % 2 == 0 or re.search(f'"(?:{inner}|(?<={inner}"))', outside):
            break
        yield pieces
        start = end
    rest = text[start:]
    opening = f'(?<!{inner}){padding}"' if ' "' in rest else f'"(?<!{inner}")'
    yield re.split(f'{opening}([^"]*(?:""[^"]*)*)"{padding}(?!{inner})', rest)


def unmask(text: str, separator: str) -> str:
    """Cells as they were meant, except for `NEWLINE` and `PADDING`."""
    if "\0" in text and "\0" in (text := text.replace(QUOTE, "")):
        for character, mask in _masks(separator).items():
            text = text.replace(mask, character)
    return text


def has_stray_quote(cells: list[str]) -> bool:
    return any(cell.lstrip().startswith('"') for cell in cells)
