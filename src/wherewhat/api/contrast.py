"""`contrast`: what differs between labelled groups of pictures, and whether to trust it."""

import logging
from dataclasses import replace
from typing import Any, Unpack

from wherewhat.controls.contrast.analysis import analyse, measure
from wherewhat.controls.contrast.columns import read_columns
from wherewhat.controls.contrast.page import render_contrast
from wherewhat.controls.contrast.result import Contrast, summarise
from wherewhat.data.for_model import given_or_training_data
from wherewhat.data.options import DataOptions, takes_data_options
from wherewhat.data.sources import source_files
from wherewhat.errors import DataError, SettingsError, require_seed
from wherewhat.files import PathLike, write_atomic
from wherewhat.model.loading import as_encoder
from wherewhat.model.outputs import page_path
from wherewhat.protocols import CodeModel

logger = logging.getLogger(__name__)


@takes_data_options
def contrast(
    model: CodeModel | PathLike,
    data: Any = None,
    label: str | None = None,
    *,
    group: str | None = None,
    out: PathLike | None = None,
    page: bool = True,
    seed: int = 0,
    device: str = "auto",
    force: bool = False,
    **options: Unpack[DataOptions],
) -> Contrast:
    """Find the controls that differ with a label, its shortcuts, and the doubtful labels.

    model: a model with an encoder, or its run folder or file.
    data: labelled pictures; by default the training data. It takes the options of `open_dataset`.
    label: the column to explain: two values, several, or a number such as a classifier's score.
    group: the column of what the pictures come in, such as a slide, a patient or a site.
    out: the page; by default contrast.html in the run folder.
    page: if false, nothing is written.
    seed: fixes the shuffles of the test, and the folds.

    The result has the `finding` in one sentence, and the lists `controls`, `shortcuts` and
    `suspects`.

    >>> found = contrast("runs/cells", "cells", "infected", group="slide", labels="cells.csv")
    >>> found.controls[0]["auroc_within_groups"]
    """
    require_seed(seed)
    if label is None:
        raise SettingsError("Name the column to explain with --label.")
    model = as_encoder(model, device, "contrast")
    inputs = source_files(data, options.get("labels"))
    path = page_path(model, out, page, "contrast.html", force, inputs)
    if (pictures := given_or_training_data(model, data, **options)) is None:
        raise DataError("There are no pictures to contrast. Name them as DATA, after MODEL.")
    rows, values, groups, notes = read_columns(pictures.labels, label, group)
    measured = measure(model, pictures, rows)
    analysis = analyse(measured, values, groups, seed)
    result = summarise(model, pictures, rows, analysis, notes)
    for note in result.notes:
        logger.warning("%s", note)
    if path is None:
        return result
    html = render_contrast(model, pictures, rows, measured.codes, analysis, result)
    # A file name that is not valid Unicode must not stop the page.
    write_atomic(path, html.encode(errors="replace"))
    return replace(result, path=path)
