"""lpips-vgg, fid, kid and is against their packages, on random weights.

These run where the paper-metrics extra is installed, and download nothing.
"""

from dataclasses import replace

import numpy as np
import pytest
import torch

import wherewhat
from wherewhat.features import inception, load_distance, lpips_vgg

REASON = "the paper-metrics extra is not installed"
lpips = pytest.importorskip("lpips", reason=REASON)
torch_fidelity = pytest.importorskip("torch_fidelity", reason=REASON)

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.fixture(autouse=True)
def _weights_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("WHEREWHAT_WEIGHTS", str(tmp_path))
    for module in (inception, lpips_vgg):
        monkeypatch.setattr(module, "WEIGHTS", replace(module.WEIGHTS, sha256_start=""))
    torch.manual_seed(0)


def test_lpips_vgg_matches_the_lpips_package(tmp_path, monkeypatch):
    import torchvision

    vgg = torchvision.models.vgg16()
    del vgg.classifier
    torch.save(vgg.state_dict(), tmp_path / lpips_vgg.WEIGHTS.file_name)
    ours = load_distance("lpips-vgg")
    monkeypatch.setattr(torchvision.models, "vgg16", lambda pretrained: vgg)
    theirs = lpips.LPIPS(net="vgg", verbose=False)
    for channels in (1, 3):
        a, b = torch.rand(2, 4, channels, 48, 48)
        expected = theirs(a, b, normalize=True).flatten()
        torch.testing.assert_close(ours(a, b), expected, rtol=1e-5, atol=0)


def random_inception(path, monkeypatch):
    from torch_fidelity import feature_extractor_inceptionv3 as module

    with monkeypatch.context() as patch:
        patch.setattr(module, "load_state_dict_from_url", lambda *_, **__: None)
        patch.setattr(module.FeatureExtractorInceptionV3, "load_state_dict", lambda *_: None)
        network = module.FeatureExtractorInceptionV3("inception", ["2048"])
    for layer in network.modules():
        if isinstance(layer, torch.nn.Conv2d):
            torch.nn.init.kaiming_normal_(layer.weight)
    network.fc.weight.mul_(10)
    torch.save(network.state_dict(), path)


class Listed(torch.utils.data.Dataset):
    def __init__(self, images):
        self.pixels = (images * 255).round().byte()

    def __len__(self):
        return len(self.pixels)

    def __getitem__(self, index):
        return self.pixels[index]


def test_fid_kid_and_is_match_torch_fidelity(tmp_path, monkeypatch):
    weights = tmp_path / inception.WEIGHTS.file_name
    random_inception(weights, monkeypatch)
    patterns, generated = torch.randn(3, 3, 32, 32), []

    def generate(codes, noise_seeds=None):
        images = torch.einsum("nd,dchw->nchw", codes, patterns).sigmoid()
        if noise_seeds is not None:
            generated.append(images)
        return images

    real = wherewhat.open_dataset((torch.rand(20, 3, 32, 32) * torch.rand(20, 3, 1, 1)).numpy())
    model = wherewhat.wrap(generate, latent_dim=3)
    ours = wherewhat.evaluate(model, real, "fid,kid,is", samples=20).scores
    theirs = torch_fidelity.calculate_metrics(
        input1=Listed(torch.cat(generated)),
        input2=Listed(real.images(np.arange(20))),
        fid=True,
        kid=True,
        isc=True,
        kid_subsets=1,
        kid_subset_size=20,
        samples_shuffle=False,
        feature_extractor_weights_path=str(weights),
        cuda=False,
        cache=False,
        verbose=False,
        save_cpu_ram=True,
    )
    assert ours["is"] > 1.01
    assert ours["is"] == pytest.approx(theirs["inception_score_mean"], rel=1e-5)
    assert ours["kid"] == pytest.approx(theirs["kernel_inception_distance_mean"], rel=1e-4)
    assert ours["fid"] == pytest.approx(theirs["frechet_inception_distance"], rel=1e-3)
