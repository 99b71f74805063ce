"""What the page needs to know about a model and its server, measured once before that starts."""

from typing import Any

from wherewhat.data.for_model import preprocessing_of
from wherewhat.errors import ModelError
from wherewhat.explorer.guard import MAX_UPLOAD_BYTES
from wherewhat.explorer.images import grid_steps
from wherewhat.explorer.naming import why_unnameable
from wherewhat.explorer.requests import MOST_EXAMPLES
from wherewhat.features import Distance
from wherewhat.metrics.batches import generated_side
from wherewhat.protocols import CodeModel
from wherewhat.sliders.survey import describe, sample_codes


def survey(model: CodeModel, distance: Distance) -> dict[str, Any]:
    return describe(model, distance, sample_codes(model, 0)) | {
        "grid_steps": grid_steps(generated_side(model)),
        "max_upload_bytes": MAX_UPLOAD_BYTES,
        "most_examples": MOST_EXAMPLES,
        "cannot_rename": why_unnameable(model),
        "cannot_project": _why_no_projection(model),
    }


def _why_no_projection(model: CodeModel) -> str | None:
    try:
        preprocessing_of(model)
    except ModelError as error:
        return str(error)
    return None
