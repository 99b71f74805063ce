"""Names for codes: which are allowed, and which codes a name or a number stands for."""

import unicodedata
from collections.abc import Iterable, Sequence
from numbers import Integral

from wherewhat.errors import SettingsError, unknown_name
from wherewhat.protocols import CodeModel

# A number, a name, several of them separated by commas, or a list of all these.
Selection = int | str | Sequence[int | str]

LONGEST_NAME = 64

# Control characters, lone surrogates, and line and paragraph separators.
_NOT_IN_A_LINE = ("Cc", "Cs", "Zl", "Zp")


def resolve_codes(model: CodeModel, selection: Selection) -> list[int]:
    """The numbers of the selected codes, in the order given. A control stands for those it uses."""
    resolved: list[int] = []
    names = named_codes(model)
    for text in entries(selection):
        if text in names:
            resolved += names[text]
        elif text.isdecimal() and len(text) < 10 and int(text) < model.latent_dim:
            resolved.append(int(text))
        elif names and not text.lstrip("-").isdecimal():
            raise unknown_name("code name", text, names)
        else:
            last = model.latent_dim - 1
            unnamed = "" if names else ", and no names"
            raise SettingsError(
                f"There is no code {text!r}. This model has codes 0 to {last}{unnamed}."
            )
    if not resolved:
        raise SettingsError("No code was given. Name at least one, such as 0.")
    return resolved


def named_codes(model: CodeModel) -> dict[str, Sequence[int]]:
    """The codes behind every name, whether it was given or taught."""
    return {**model.code_names, **{name: c.codes for name, c in model.controls.items()}}


def entries(selection: Selection) -> list[str]:
    """Each number or name of a selection, as text."""
    if isinstance(selection, Integral) or not isinstance(selection, Iterable):
        return [str(selection)]
    parts = [selection] if isinstance(selection, str) else selection
    return [normal(entry) for part in parts for entry in str(part).split(",")]


def checked_name(name: str) -> str:
    """The name as it is stored. It must survive `--set NAME=1` and `--take NAME,NAME`."""
    if not isinstance(name, str) or not (text := normal(name)):
        raise SettingsError(f"A name must be some text, such as 'smile', not {name!r}.")
    if len(text) > LONGEST_NAME:
        raise SettingsError(f"A name has at most {LONGEST_NAME} characters; this has {len(text)}.")
    if text.lstrip("+-").isdecimal():
        raise SettingsError(f"The name {text!r} would read as a code's number. Add a letter.")
    for character in text:
        if character in ",=" or unicodedata.category(character) in _NOT_IN_A_LINE:
            raise SettingsError(f"A name cannot hold {character!r}. Leave it out of {text!r}.")
    return text


def normal(text: str) -> str:
    # Keyboards and file systems differ in whether "é" is one character or two.
    return unicodedata.normalize("NFC", text).strip()
