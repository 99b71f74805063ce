"""The words for what a code changes, and the claims that a verdict makes of them."""

import numpy as np
import pytest
import torch

import wherewhat
from tests.reporting import toys
from tests.reporting.test_page import page_of
from wherewhat.visualization.changes import change_along


def square(top, left, colour):
    picture = np.full((32, 32, 3), 40, np.uint8)
    picture[top : top + 8, left : left + 8] = colour
    return picture


@pytest.mark.parametrize(
    ("low", "high", "words", "levels"),
    [
        ((2, 2, (200, 90, 90)), (2, 2, (90, 90, 200)), "Colour, at the top left", 110),
        ((22, 12, 120), (22, 12, 220), "Brightness, at the bottom", 100),
        ((12, 10, 240), (12, 14, 240), "Shape or position, in the middle", 200),
        ((12, 0, 240), (12, 24, 240), "Shape or position, across the picture", 200),
        ((2, 2, 99), (2, 2, 99), "No visible change", 0),
    ],
)
def test_a_change_is_put_in_words(low, high, words, levels):
    change = change_along(np.stack([square(*low), square(*low), square(*high)])[None])
    assert (change.description, change.levels) == (words, levels)


def test_faint_codes_are_not_counted_as_clear(tmp_path):
    # From −2 to 2 these move their columns by 102, 20 and 20 levels.
    gains = torch.diag(torch.tensor([0.1, 0.02, 0.02]))[:, None, None].repeat(1, 1, 3, 1)
    page = page_of(toys.linear(gains), tmp_path)
    assert "1 of 3 codes clearly change the picture" in page.text
    assert "Code 0 Brightness, on the left" in page.text


GAINS = (1.0, 0.8, 0.6)


def ruined(spoil):
    """Reconstructs the real pictures, whose codes are multiples of ¼, and spoils all others."""

    def generate(codes):
        images = toys.draw_bars(codes, 16, GAINS)
        is_real = ((4 * codes).round() / 4 - codes).abs().amax(1) < 0.01
        return torch.where(is_real.view(-1, 1, 1, 1), images, spoil(images, codes))

    return wherewhat.wrap(generate, lambda images: toys.read_bars(images, GAINS), 3)


def hatched(images, codes):
    return (images + 0.4 * (-1) ** torch.arange(16)).clamp(0, 1)


def scrambled(images, codes):
    return toys.draw_bars((40 * codes).sin() * 1.4, 16, GAINS)


@pytest.mark.parametrize(
    ("spoil", "problem"), [(hatched, "false texture"), (scrambled, "do not show their codes")]
)
def test_perfect_reconstructions_above_ruined_samples_are_not_ready(tmp_path, spoil, problem):
    codes = (4 * torch.randn(200, 3, generator=torch.Generator().manual_seed(0))).round() / 4
    page = page_of(ruined(spoil), tmp_path, toys.draw_bars(codes, 16, GAINS).numpy())
    assert "100% of their pixel variance" in page.text
    assert "The model is not ready." in page.text and problem in page.text
