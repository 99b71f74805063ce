"""Model files on the Hugging Face Hub: hf://OWNER/REPO[@REVISION][/FILE]."""

import re
from pathlib import Path
from urllib.parse import unquote

from wherewhat.errors import ModelError
from wherewhat.features.weights import http_status
from wherewhat.model.trained import MODEL_FILE_NAME

# One slash will do, since pathlib makes that of two.
_PREFIX = "hf:/"
_ADDRESS = re.compile(
    r"hf://?(?P<repository>[\w.-]+/[\w.-]+)"
    # As on the Hub, only its own references may hold a slash. In a branch's name it is %2F.
    r"(@(?P<revision>refs/(pr|convert|heads|tags)/[\w.%+-]+|[\w.%+-]+))?"
    r"(/(?P<file>[^\\]*))?",
    re.ASCII,
)


def is_hub_address(text: str) -> bool:
    return text.startswith(_PREFIX)


def download(address: str) -> Path:
    """The file in the Hub's cache, which also serves when there is no network."""
    match = _ADDRESS.fullmatch(address)
    parts = [part for part in (match["file"] or "").split("/") if part] if match else []
    revision = unquote(match["revision"] or "") if match else ""
    if not match or ".." in [*parts, *re.split(r"[/\\]", revision)]:
        raise ModelError(
            f"{address!r} is not an address on the Hub. Write hf://OWNER/REPO, "
            "or in full hf://OWNER/REPO@REVISION/FILE.safetensors."
        )
    if not (parts and parts[-1].endswith(".safetensors")):
        parts.append(MODEL_FILE_NAME)
    repository, file = match["repository"], "/".join(parts)

    import huggingface_hub
    from huggingface_hub import errors

    try:
        return Path(huggingface_hub.hf_hub_download(repository, file, revision=revision or None))
    except Exception as error:  # Each version of each HTTP client has its own classes.
        if isinstance(error, errors.GatedRepoError):
            reason = "it is gated. Accept its terms on its page, and set HF_TOKEN"
        elif http_status(error) == 403:
            reason = "the Hub refuses access (HTTP 403). Set HF_TOKEN to a token that may read it"
        elif isinstance(error, errors.RepositoryNotFoundError):
            reason = "there is no such repository, or it is private. Check it, or set HF_TOKEN"
        elif isinstance(error, errors.RevisionNotFoundError):
            reason = "there is no such revision. Check the part after the @"
        elif isinstance(error, errors.LocalEntryNotFoundError):
            reason = "the Hub cannot be reached, and no copy is cached. Try again online"
        elif isinstance(error, errors.EntryNotFoundError):
            reason = f"it has no {file}. Add the model file's name to the address"
        else:
            reason = str(error).partition("\n")[0][:200].rstrip(".") or type(error).__name__
        raise ModelError(f"Cannot fetch {address}: {reason}.") from error
