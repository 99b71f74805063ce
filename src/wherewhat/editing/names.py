"""Names for codes: which are allowed, and which codes a name or a number stands for."""

import hashlib
import os
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from numbers import Integral
from pathlib import Path

from filelock import FileLock

from wherewhat.errors import ModelError, SettingsError, unknown_name
from wherewhat.files import cache_dir
from wherewhat.model.trained import Model, read_model
from wherewhat.protocols import CodeModel

# A number, a name, several of them separated by commas, or a list of all these.
Selection = int | str | Sequence[int | str]

LONGEST_NAME = 64
MOST_NAMES = 1_000

# Control characters, lone surrogates, and line and paragraph separators.
_NOT_IN_A_LINE = ("Cc", "Cs", "Zl", "Zp")


def resolve_codes(model: CodeModel, selection: Selection) -> list[int]:
    """The numbers of the selected codes, in the order given."""
    resolved: list[int] = []
    for text in entries(selection):
        if text in model.code_names:
            resolved += model.code_names[text]
        elif text.isdecimal() and len(text) < 10 and int(text) < model.latent_dim:
            resolved.append(int(text))
        elif model.code_names and not text.lstrip("-").isdecimal():
            raise unknown_name("code name", text, model.code_names)
        else:
            last = model.latent_dim - 1
            unnamed = "" if model.code_names else ", and no names"
            raise SettingsError(
                f"There is no code {text!r}. This model has codes 0 to {last}{unnamed}."
            )
    if not resolved:
        raise SettingsError("No code was given. Name at least one, such as 0.")
    return resolved


def entries(selection: Selection) -> list[str]:
    """Each number or name of a selection, as text."""
    if isinstance(selection, Integral) or not isinstance(selection, Iterable):
        return [str(selection)]
    parts = [selection] if isinstance(selection, str) else selection
    return [_normal(entry) for part in parts for entry in str(part).split(",")]


def checked_name(name: str) -> str:
    """The name as it is stored. It must survive `--set NAME=1` and `--take NAME,NAME`."""
    if not isinstance(name, str) or not (text := _normal(name)):
        raise SettingsError(f"A name must be some text, such as 'smile', not {name!r}.")
    if len(text) > LONGEST_NAME:
        raise SettingsError(f"A name has at most {LONGEST_NAME} characters; this has {len(text)}.")
    if text.lstrip("+-").isdecimal():
        raise SettingsError(f"The name {text!r} would read as a code's number. Add a letter.")
    for character in text:
        if character in ",=" or unicodedata.category(character) in _NOT_IN_A_LINE:
            raise SettingsError(f"A name cannot hold {character!r}. Leave it out of {text!r}.")
    return text


def changed_names(
    model: CodeModel, names: Mapping[str, Selection], remove: Selection
) -> dict[str, list[int]]:
    """The model's names, less `remove`, plus `names`, which may refer to the names before."""
    result = {name: list(codes) for name, codes in model.code_names.items()}
    for name in entries(remove):
        if name not in model.code_names:
            raise unknown_name("code name", name, model.code_names)
        result.pop(name, None)
    for name, selection in names.items():
        result[checked_name(name)] = list(dict.fromkeys(resolve_codes(model, selection)))
    if len(result) > MOST_NAMES:
        raise SettingsError(f"A model holds at most {MOST_NAMES:,} names. Remove some.")
    return result


def _normal(text: str) -> str:
    # Keyboards and file systems differ in whether "é" is one character or two.
    return unicodedata.normalize("NFC", text).strip()


def store_names(
    model: Model, path: Path, names: Mapping[str, Selection], remove: Selection
) -> dict[str, list[int]]:
    """Change the file as it is now, since another process may have named codes meanwhile."""
    lock = cache_dir() / "locks" / hashlib.sha256(os.fsencode(path)).hexdigest()[:32]
    lock.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(lock):
        stored = read_model(path)
        if stored.fingerprint != model.fingerprint:
            raise ModelError(f"{path} has other weights than when it was loaded. Load it again.")
        stored.code_names = changed = changed_names(stored, names, remove)
        mode = path.stat().st_mode
        stored.save(path)
        path.chmod(mode)
    return changed
