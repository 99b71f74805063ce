"""What paths say: globs that choose files, and a pattern that takes labels from them."""

import fnmatch
import re
import unicodedata
from collections.abc import Callable, Sequence

from wherewhat.data.sniff import PICTURE_ENDING
from wherewhat.data.tables.table import Row, Table
from wherewhat.errors import DataError, SettingsError, printable

_ENDING = re.compile(rf"{PICTURE_ENDING}\Z")
_TOKEN = re.compile(r"(\{[^{}/:]*\}|\*\*/?|[*?])")
_WILDCARDS = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]", "{}": "[^/]+?"}


def glob_test(glob: str) -> Callable[[str], bool]:
    """A glob fits a file if it fits its name, a folder above it, or a run of those.

    Letter case counts, except in a picture's ending.
    """
    glob = _lower_ending(_forward(glob).removeprefix("./").strip("/"))
    spellings = {glob, glob.replace("**/", ""), glob.replace("[", "[[]")}
    forms = [
        f"{before}{g}{after}" for g in spellings for before in ("", "*/") for after in ("", "/*")
    ]
    fits = re.compile("|".join(map(fnmatch.translate, forms))).match
    return lambda name: fits(_lower_ending(_forward(name))) is not None


def path_fields(pattern: str, names: Sequence[str]) -> tuple[Table, list[str]]:
    """A row of the pattern's fields for each name, and the names that it does not fit."""
    expression, titles = _expression(pattern)
    matches = [expression.fullmatch(_forward(name)) for name in names]
    if not any(matches):
        raise DataError(
            f"--labels-from-path {pattern!r} fits none of the paths, such as "
            f"{printable(names[0])!r}. Write {{name}} for each label, and * for what varies."
        )
    rows = (
        Row([_as_text(cell) for cell in match.groups()] if match else [], number)
        for number, match in enumerate(matches, 1)
    )
    unfit = [name for name, match in zip(names, matches, strict=True) if not match]
    return Table.of_rows("the paths", titles, rows, "path"), unfit


def _expression(pattern: str) -> tuple[re.Pattern[str], list[str]]:
    """It fits the end of a path, whichever picture ending that has."""
    text, endings = _ENDING.subn("", _forward(pattern).removeprefix("./").lstrip("/"))
    text += "**" * text.endswith("/")
    titles: list[str] = []
    parts = _TOKEN.split(text)
    if "}{" in text or re.search("[{}]", "".join(parts[::2])):
        raise SettingsError(
            f"--labels-from-path {pattern!r} cannot be read. Put each label's name in braces, "
            'with something between any two, as in "{kind}/{colour}_{id}.jpg".'
        )
    for at, part in enumerate(parts):
        if at % 2 == 0:
            parts[at] = re.escape(part)
        elif part in _WILDCARDS:
            parts[at] = _WILDCARDS[part]
        elif (title := part[1:-1].strip()) in titles:
            parts[at] = f"(?:\\{titles.index(title) + 1})"
        else:
            titles.append(title)
            parts[at] = "([^/]+?)"
    if not titles:
        raise SettingsError(
            f"--labels-from-path {pattern!r} names no label. "
            'Put a name in braces, as in "{kind}/*".'
        )
    ending = PICTURE_ENDING if endings else f"(?:{PICTURE_ENDING})?"
    return re.compile(f"(?:.*/)??{''.join(parts)}{ending}", re.DOTALL), titles


def _forward(path: str) -> str:
    return unicodedata.normalize("NFC", path).replace("\\", "/")


def _lower_ending(path: str) -> str:
    return _ENDING.sub(lambda ending: ending[0].lower(), path)


def _as_text(cell: str) -> str:
    return cell.encode(errors="backslashreplace").decode()
