import numpy as np
import pytest
import torch
from huggingface_hub import try_to_load_from_cache
from sklearn.datasets import load_sample_images

from wherewhat.errors import MissingDependencyError
from wherewhat.features.siglip import REPOSITORY, REVISION, Siglip

CPU = torch.device("cpu")


def test_the_real_network_tells_a_temple_from_a_flower():
    for file in ("model.safetensors", "spiece.model"):
        if not isinstance(try_to_load_from_cache(REPOSITORY, file, revision=REVISION), str):
            pytest.skip(f"{REPOSITORY} (810 MB) is not cached, and a test does not fetch it")
    photographs = torch.from_numpy(np.stack(load_sample_images().images)).movedim(3, 1) / 255
    siglip = Siglip(CPU)
    phrases = siglip.phrases(["a photo of a chinese temple", "a photo of an orange flower"])
    similarity = siglip.pictures(photographs) @ phrases.T
    assert similarity.argmax(0).tolist() == similarity.argmax(1).tolist() == [0, 1]
    np.testing.assert_allclose(np.linalg.norm(phrases, axis=1), 1, atol=1e-5)


def test_a_missing_tokenizer_is_explained(tmp_path, monkeypatch):
    (tmp_path / "config.json").write_text('{"model_type": "siglip"}')
    monkeypatch.setattr("wherewhat.features.siglip.REPOSITORY", str(tmp_path))
    with pytest.raises(MissingDependencyError, match="Connect once"):
        Siglip(CPU).phrases(["a phrase that no cache holds"])
