"""`browse`: one page of the user's own pictures, as a model sees them."""

from pathlib import Path
from typing import Any, Unpack

from wherewhat.api.outputs import page_path
from wherewhat.collection.lists import Collection, read_query, survey
from wherewhat.collection.page import render_collection
from wherewhat.data import DataOptions, takes_data_options
from wherewhat.data.for_model import given_or_training_data
from wherewhat.data.sources import source_files
from wherewhat.errors import DataError
from wherewhat.files import PathLike, write_atomic
from wherewhat.metrics.batches import require_seed
from wherewhat.model.loading import as_encoder
from wherewhat.protocols import CodeModel


@takes_data_options
def browse(
    model: CodeModel | PathLike,
    data: Any = None,
    *,
    out: PathLike | None = None,
    like: PathLike | None = None,
    page: bool = True,
    seed: int = 0,
    device: str = "auto",
    force: bool = False,
    **options: Unpack[DataOptions],
) -> Collection:
    """Sort real pictures by each control, find those to weed out, and write a page of them.

    model: a model with an encoder, or its run folder or file.
    data: the pictures; by default the training data. It takes the options of `open_dataset`.
    out: the page; by default browse.html in the run folder, or like-NAME.html with `like`.
    like: a picture file, or a path inside the data, to find the most similar pictures to.
    page: if false, nothing is written.
    seed: chooses the sample that the page holds of a large collection. All pictures are measured.

    The result has the lists (`similar`, `worst_fits`, `duplicates`, `blank`, `placeholders`,
    `blurred`, `skipped`, `along_codes`), and every picture's `codes` and `misfits`.

    >>> found = browse("runs/shoes", "shoes", like="boot.jpg", page=False)
    >>> [picture["name"] for picture in found.similar[:3]]
    """
    require_seed(seed)
    model = as_encoder(model, device, "Browsing")
    inputs = source_files(data, options.get("labels"), like)
    name = "browse.html" if like is None else f"like-{Path(like).stem[:50]}.html"
    path = page_path(model, out, page, name, force, inputs)
    if (pictures := given_or_training_data(model, data, **options)) is None:
        raise DataError("There are no pictures to browse. Name them: wherewhat browse MODEL DATA.")
    query = None if like is None else read_query(like, pictures)
    found = survey(model, pictures, path, seed, query)
    if path:
        # A file name that is not valid Unicode must not stop the page.
        write_atomic(path, render_collection(model, found, seed).encode(errors="replace"))
    return found
