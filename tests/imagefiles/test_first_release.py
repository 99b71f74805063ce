"""A run that version 0.1 began goes on with the pixels that it read then."""

import numpy as np
import pytest
import tifffile
from data.samples import everything, noise

import wherewhat
from wherewhat.data.for_model import training_data
from wherewhat.data.opening import open_dataset
from wherewhat.errors import DataError

COUNTS = noise(6, 5, 16, 16).astype(np.uint16) * 16
TINY = {"preset": "quick", "resolution": 16, "set": {"output.report": False}}


@pytest.mark.parametrize("axes", ["ZYX", "CYX"])
def test_it_resumes_on_the_first_plane_in_the_full_16_bit_range(tmp_path, caplog, axes):
    (folder := tmp_path / "cells").mkdir()
    for number, planes in enumerate(COUNTS):
        tifffile.imwrite(folder / f"{number}.tif", planes, imagej=True, metadata={"axes": axes})
    as_read_then = np.rint(COUNTS[:, 0] / 257).astype(np.uint8)
    run = tmp_path / "run"
    wherewhat.train(as_read_then, run, kimg=0.032, **TINY)

    model = wherewhat.train(folder, run, kimg=0.064, resume=True)
    assert model.provenance.kimg == 0.064 and "began with version 0.1" in caplog.text
    assert model.preprocessing.value_range == (0, 65535)
    assert np.array_equal(everything(training_data(wherewhat.load(run)))[..., 0], as_read_then)
    assert everything(open_dataset(folder, use_channels=0)).max() == 254

    (folder / "0.tif").unlink()
    with pytest.raises(DataError):
        wherewhat.train(folder, run, kimg=0.096, resume=True)
