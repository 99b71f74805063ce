import numpy as np
import pytest
import torch
from metrics.toys import blobs, directions, draw_blobs, linear

import wherewhat
from wherewhat.errors import ModelError, SettingsError
from wherewhat.features import Distance, load_distance
from wherewhat.metrics import path_sampling
from wherewhat.metrics.tpl import traversal_length, typical_distance


def exact(patterns, points=50, span=8):
    return (span**2 / (points - 1) * patterns.square().mean((1, 2, 3))).numpy()


@pytest.mark.parametrize("points", [2, 25, 50])
@pytest.mark.parametrize(("prior", "span"), [("normal", 8), ("uniform", 4)])
def test_a_linear_generator_has_its_exact_length(points, prior, span):
    patterns = directions(1.0, 0.5, 2.0)
    result = wherewhat.tpl(linear(patterns, prior=prior), "pixel", points, draws=3)
    np.testing.assert_allclose(result.per_code, exact(patterns, points, span), rtol=1e-4)
    assert result.total == pytest.approx(exact(patterns, points, span).sum(), rel=1e-4)
    assert result.standard_error < 1e-4 * result.total


@pytest.mark.parametrize("batch_size", [1, 7, 50, 1000])
def test_batch_size_changes_nothing(batch_size):
    expected = wherewhat.tpl(blobs(), "pixel", draws=2)
    result = wherewhat.tpl(blobs(), "pixel", draws=2, batch_size=batch_size)
    np.testing.assert_allclose(result.per_code, expected.per_code, rtol=1e-5)


def test_the_seed_fixes_the_result():
    first, again, other = (wherewhat.tpl(blobs(), "pixel", seed=seed).total for seed in (3, 3, 4))
    assert first == again != other


def test_the_order_of_codes_matters_only_within_sampling_error():
    reversed_codes = wherewhat.wrap(generate=lambda c: draw_blobs(c.flip(1)), latent_dim=3)
    a, b = (wherewhat.tpl(model, "pixel", 10, 200) for model in (blobs(), reversed_codes))
    assert (abs(a.per_code - b.per_code[::-1]) < 4 * a.spread * np.sqrt(2 / 200)).all()


def test_the_standard_error_predicts_the_scatter_between_seeds():
    results = [wherewhat.tpl(blobs(), "pixel", 5, 8, seed=seed) for seed in range(60)]
    scatter = np.std([result.total for result in results], ddof=1)
    assert np.mean([r.standard_error for r in results]) == pytest.approx(scatter, rel=0.25)


def test_a_single_draw_has_no_standard_error():
    result = wherewhat.tpl(blobs(), "pixel", draws=1)
    assert result.standard_error is None
    assert result.spread.tolist() == [0, 0, 0]


def test_a_code_is_active_from_two_percent_of_the_largest():
    patterns = directions(1.0).repeat(4, 1, 1, 1) * torch.tensor([1, 0.15, 0.13, 0]).view(
        4, 1, 1, 1
    )
    result = wherewhat.tpl(linear(patterns), "pixel", draws=1)
    assert result.active.tolist() == [True, True, False, False]
    assert result.total == pytest.approx(exact(patterns)[:2].sum(), rel=1e-4)


def test_an_absolute_threshold_replaces_the_relative_rule():
    patterns = directions(1.0, 0.1, 0.01)
    result = wherewhat.tpl(linear(patterns), "pixel", draws=1, threshold=exact(patterns)[1] / 2)
    assert result.active.tolist() == [True, True, False]


@pytest.mark.parametrize("points", [5, 50])
def test_a_collapsed_model_has_no_active_codes(points):
    faint, pixel = linear(directions(0.01, 0.02)), load_distance("pixel")
    assert traversal_length(faint, pixel, points=points, draws=1).active.all()
    faint.typical_distance = {"pixel": 0.05}
    result = traversal_length(faint, pixel, points=points, draws=1)
    assert (result.active.any(), result.total) == (False, 0)
    assert not wherewhat.tpl(linear(directions(0.0, 0.0)), "pixel", draws=1).active.any()


def test_each_picture_passes_the_network_once():
    seen = []
    counting = Distance("count", torch.device("cpu"), lambda x: seen.append(len(x)) or x.flatten(1))
    traversal_length(blobs(), counting, points=10, draws=2, batch_size=7)
    assert sum(seen) == 3 * 10 * 2 and max(seen) <= 7


def waving(codes):
    """Smooth, jumping and dead codes, and one that comes back to its start after each stride."""
    smooth, jump, wave, other = codes[:, :4].T
    pixels = [smooth.sigmoid(), (jump > other).float() / 8, (wave * 7 * np.pi / 4).sin() / 20 + 0.5]
    return torch.stack(pixels, dim=1).view(-1, 1, 1, 3)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("generate", "most"), [(lambda c: draw_blobs(c[:, :3]), 0.5), (waving, 1)])
def test_a_sample_of_the_steps_gives_the_sum_over_all(generate, most, seed):
    seen = []
    model = wherewhat.wrap(lambda c: seen.append(len(c)) or generate(c), latent_dim=6)
    pixel = load_distance("pixel")
    whole = traversal_length(model, pixel, draws=12, seed=seed, tolerance=0)
    seen.clear()
    sampled = traversal_length(model, pixel, draws=12, seed=seed)
    assert sampled.total == pytest.approx(whole.total, rel=0.01)
    assert sampled.active.tolist() == whole.active.tolist()
    assert sum(seen) <= most * 6 * 12 * 50 + 1


def test_a_code_near_the_threshold_is_walked_in_full():
    pixel = load_distance("pixel")
    whole = traversal_length(blobs(), pixel, draws=12, tolerance=0).per_code
    for nudge in (0.9999, 1.0001):
        found = traversal_length(blobs(), pixel, draws=12, threshold=whole[0] * nudge)
        assert found.active[0] == (nudge < 1)


def test_the_sample_depends_on_neither_batches_nor_memory(monkeypatch):
    expected = wherewhat.tpl(blobs(), "pixel", draws=12).per_code
    monkeypatch.setattr(path_sampling, "_HELD_BYTES", 100_000)
    found = wherewhat.tpl(blobs(), "pixel", draws=12, batch_size=5).per_code
    np.testing.assert_allclose(found, expected, rtol=1e-4)


def test_the_papers_settings_by_name(caplog):
    patterns = directions(1.0, side=2)
    result = wherewhat.tpl(linear(patterns), "pixel", protocol="paper-celeba")
    np.testing.assert_allclose(result.per_code, exact(patterns, points=49), rtol=1e-4)
    assert (result.threshold, result.total) == (0.3, 0)
    assert "chosen for lpips-vgg" in caplog.text


def test_points_and_draws_that_are_given_win_over_the_protocol():
    patterns = directions(1.0, side=2)
    result = wherewhat.tpl(linear(patterns), "pixel", 50, 10, protocol="paper-celeba")
    np.testing.assert_allclose(result.per_code, exact(patterns, points=50), rtol=1e-4)
    typed = {"points": 50, "draws": 10}
    found = wherewhat.evaluate(linear(patterns), None, "tpl", "pixel", protocol="paper", **typed)
    assert found.metrics["tpl"].settings.items() >= typed.items()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"points": 1}, "points must be"),
        ({"points": 10**9}, "points must be"),
        ({"draws": 0}, "draws must be"),
        ({"draws": 2.5}, "draws must be"),
        ({"threshold": float("nan")}, "threshold must be"),
        ({"seed": -1}, "seed must be"),
        ({"batch_size": 0}, "batch_size must be"),
        ({"protocol": "papr"}, "Did you mean 'paper'"),
    ],
)
def test_wrong_settings_are_refused(settings, message):
    with pytest.raises(SettingsError, match=message):
        wherewhat.tpl(blobs(), "pixel", **settings)


def test_tpl_needs_a_generator():
    with pytest.raises(ModelError, match="needs a generator"):
        wherewhat.tpl(wherewhat.wrap(encode=torch.flatten, latent_dim=1))


def test_typical_distance_pairs_different_pictures():
    black_and_white = wherewhat.open_dataset(np.stack([np.zeros((8, 8)), np.ones((8, 8))]))
    assert typical_distance(black_and_white, load_distance("pixel")) == pytest.approx(1)
    assert typical_distance(black_and_white.subset([0]), load_distance("pixel")) == 0
