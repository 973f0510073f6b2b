"""Finds the line of each key in a TOML text, which tomli does not report."""

import re
from collections import Counter
from collections.abc import Iterator

import tomli

KeyPath = tuple[str | int, ...]

_TOKEN = (
    r'''"""(?:[^\\]|\\.)*?"{3,5}|"(?:[^"\\]|\\.)*"'''
    r"""|'''.*?'{3,5}|'[^']*'|\#[^\n]*|[][{}=,.\n]|[^][{}=,.\s"'#]+"""
)


def _tokens(text: str) -> Iterator[tuple[str, int]]:
    line = 1
    for token in re.findall(_TOKEN, text, re.DOTALL):
        if not token.startswith("#"):
            yield token, line
        line += token.count("\n")


def _key(token: str) -> str:
    return next(iter(tomli.loads(f"{token} = 0"))) if token[0] in "\"'" else token


def key_lines(text: str) -> dict[KeyPath, int]:
    """The first line of every table, key and array item of a valid TOML text."""
    lines: dict[KeyPath, int] = {}
    repeats: Counter[KeyPath] = Counter()
    table: KeyPath = ()
    key: list[str] = []
    # The open arrays and inline tables; an array's path ends in the index of its current item.
    nest: list[tuple[str, KeyPath]] = []
    value: KeyPath | None = None
    header = ""

    def note(path: KeyPath, line: int) -> KeyPath:
        for end in range(1, len(path) + 1):
            lines.setdefault(path[:end], line)
        return path

    for token, line in _tokens(text):
        if token == "." or (token == "\n" and nest):
            continue
        if token == "\n":
            if header:
                table = ()
                for position, part in enumerate(key, 1):
                    table = (*table, part)
                    if header == "[[" and position == len(key):
                        repeats[table] += 1
                    if repeats[table]:
                        table = (*table, repeats[table] - 1)
                note(table, line)
            key, value, header = [], None, ""
        elif value is None and not nest and token in "[]":
            header += token.strip("]")
        elif token == "=":
            value, key = note((*(nest[-1][1] if nest else table), *key), line), []
        elif token in "]}":
            nest.pop()
            value = ()
        elif token == ",":
            bracket, path = nest[-1]
            value = (*path[:-1], int(path[-1]) + 1) if bracket == "[" else None
            nest[-1] = (bracket, value or path)
        elif value is None:
            key.append(_key(token))
        else:
            note(value, line)
            if token == "[":
                value = (*value, 0)
                nest.append((token, value))
            elif token == "{":
                nest.append((token, value))
                value = None
    return lines
