"""`browse`: one page of the user's own pictures, as a model sees them."""

from typing import Any, Unpack

from wherewhat.api.outputs import output_path
from wherewhat.data import DataOptions, takes_data_options
from wherewhat.data.sources import source_files
from wherewhat.errors import DataError, ModelError
from wherewhat.files import PathLike, write_atomic
from wherewhat.metrics.batches import require_seed
from wherewhat.model.loading import as_model
from wherewhat.model.pictures import given_or_training_data
from wherewhat.protocols import CodeModel
from wherewhat.reporting.collection.lists import Collection, survey
from wherewhat.reporting.collection.page import render_collection


@takes_data_options
def browse(
    model: CodeModel | PathLike,
    data: Any = None,
    *,
    out: PathLike | None = None,
    seed: int = 0,
    device: str = "auto",
    force: bool = False,
    **options: Unpack[DataOptions],
) -> Collection:
    """Write a page of real pictures: along each code, in a scatter, worst fits, near-duplicates.

    `data` defaults to the training data, and `out` to browse.html in the run folder. Every picture
    is measured. Of a large collection the page holds the listed ones and a sample, chosen by
    `seed`. The result has the lists, and every picture's codes and misfit.
    """
    require_seed(seed)
    model = as_model(model, device)
    if not model.can_encode:
        raise ModelError(
            "Browsing needs an encoder, and this model has none. "
            "Train one with --preset photos, or wrap yours with encode=… as well."
        )
    inputs = source_files(data, options.get("labels"))
    path = output_path(model, out, "browse.html", (".html", ".htm"), force, inputs)
    if (pictures := given_or_training_data(model, data, **options)) is None:
        raise DataError("There are no pictures to browse. Name them: wherewhat browse MODEL DATA.")
    found = survey(model, pictures, path, seed)
    # A file name that is not valid Unicode must not stop the page.
    write_atomic(path, render_collection(model, found, seed).encode(errors="replace"))
    return found
