import sys

import pytest
import torch
import torch.nn.functional as F
from safetensors.torch import load_file

from wherewhat.errors import MissingDependencyError, SettingsError
from wherewhat.features import load_distance, load_embedding, resnet
from wherewhat.features.inception import load_inception


def pictures(count=3, channels=3, side=32, seed=0):
    return torch.rand(count, channels, side, side, generator=torch.Generator().manual_seed(seed))


def or_skip(load, *arguments):
    try:
        return load(*arguments)
    except MissingDependencyError as error:
        pytest.skip(str(error))


def normalized(images):
    mean, deviation = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]
    return (images - mean) / deviation


def plain_resnet(images):
    """The stem and four stages, with batch norms as they are stored."""
    state = load_file(or_skip(resnet.WEIGHTS.fetch)[0])

    def layer(x, convolution, norm, stride, padding):
        x = F.conv2d(x, state[f"{convolution}.weight"], None, stride, padding)
        parts = ("running_mean", "running_var", "weight", "bias")
        return F.batch_norm(x, *(state[f"{norm}.{part}"] for part in parts))

    maps = [layer(normalized(images), "conv1", "bn1", 2, 3).relu()]
    x = F.max_pool2d(maps[0], 3, 2, 1)
    for stage in range(1, 5):
        for block in (f"layer{stage}.0", f"layer{stage}.1"):
            stride = 2 if f"{block}.downsample.0.weight" in state else 1
            y = layer(x, f"{block}.conv1", f"{block}.bn1", stride, 1).relu()
            if stride == 2:
                x = layer(x, f"{block}.downsample.0", f"{block}.downsample.1", 2, 0)
            x = (x + layer(y, f"{block}.conv2", f"{block}.bn2", 1, 1)).relu()
        maps.append(x)
    return maps


def test_pixel_distance_is_the_mean_squared_difference_after_clamping():
    a, b = pictures() * 1.2, pictures(seed=1)
    expected = (a.clamp(0, 1) - b).square().mean((1, 2, 3))
    torch.testing.assert_close(load_distance("pixel")(a, b), expected)


def test_large_pictures_are_box_filtered_to_256():
    a, b = pictures(1, 1, 512), pictures(1, 1, 512, seed=1)
    expected = F.avg_pool2d(a - b, 2).square().mean((1, 2, 3))
    torch.testing.assert_close(load_distance("pixel")(a, b), expected)


def test_resnet_distance_follows_its_definition():
    a, b = pictures(), pictures(seed=1)
    layers = [
        (F.normalize(x) - F.normalize(y)).square().sum(1).mean((1, 2))
        for x, y in zip(plain_resnet(a)[:4], plain_resnet(b)[:4], strict=True)
    ]
    torch.testing.assert_close(load_distance("resnet18")(a, b), sum(layers) / 4)


@pytest.mark.parametrize("size", [(17, 32), (30, 23), (33, 33)])
def test_resnet_stem_keeps_its_grid_at_odd_sizes(size):
    images = pictures(side=40)[..., : size[0], : size[1]]
    network = or_skip(resnet.load_resnet18, torch.device("cpu"))
    torch.testing.assert_close(next(network.maps(images)), plain_resnet(images)[0])


def test_resnet_embedding_is_the_pooled_last_stage():
    images = pictures(side=96)
    expected = plain_resnet(images)[-1].mean((2, 3))
    embedding = load_embedding("resnet18")
    torch.testing.assert_close(embedding(images), expected, atol=1e-4, rtol=1e-4)
    assert [embedding.side(side) for side in (32, 96, 512)] == [64, 96, 224]


def test_resnet_distance_repeats_grey_ignores_the_batch_and_has_a_gradient():
    distance, grey = or_skip(load_distance, "resnet18"), pictures(channels=1).requires_grad_()
    alone = distance.features(grey[:1].repeat(1, 3, 1, 1))
    torch.testing.assert_close(distance.features(grey)[:1], alone)
    distance(grey, pictures(channels=1, seed=1)).sum().backward()
    assert 0 < grey.grad.abs().sum() < torch.inf


def test_dinov2_matches_the_published_model():
    embedding, images = or_skip(load_embedding, "dinov2"), pictures(1, side=224)
    import transformers

    try:
        published = transformers.AutoModel.from_pretrained("facebook/dinov2-small")
    except OSError as error:
        pytest.skip(f"the published configuration is not available: {error}")
    with torch.no_grad():
        expected = published(pixel_values=normalized(images)).pooler_output
    torch.testing.assert_close(embedding(images), expected, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize(("side", "seen_at"), [(32, 56), (64, 70), (128, 112)])
def test_the_fast_embedding_is_the_published_model_at_a_smaller_size(side, seen_at):
    embedding, images = or_skip(load_embedding, "dinov2-fast"), pictures(1, side=side)
    import transformers

    published = transformers.AutoModel.from_pretrained("facebook/dinov2-small")
    resized = F.interpolate(images, seen_at, mode="bicubic", antialias=True).clamp(0, 1)
    with torch.no_grad():
        expected = published(pixel_values=normalized(resized)).pooler_output
    torch.testing.assert_close(embedding(images), expected, atol=1e-3, rtol=1e-4)
    assert embedding.side(side) == seen_at


@pytest.mark.parametrize(
    ("module", "load", "extra"),
    [
        ("lpips", lambda: load_distance("lpips-vgg"), "paper-metrics"),
        (
            "torch_fidelity.feature_extractor_inceptionv3",
            lambda: load_inception(torch.device("cpu")),
            "paper-metrics",
        ),
    ],
)
def test_a_missing_extra_is_named(module, load, extra, monkeypatch):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(MissingDependencyError, match=rf"\.\[{extra}\]"):
        load()


def test_an_unknown_network_suggests_the_nearest():
    with pytest.raises(SettingsError, match="Did you mean 'lpips-vgg'"):
        load_distance("lpips")
    with pytest.raises(SettingsError, match="Did you mean 'dinov2'"):
        load_embedding("dino")
