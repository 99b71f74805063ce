import numpy as np
import pytest
import torch

import wherewhat
from tests.reporting import toys
from wherewhat.metrics import change_map
from wherewhat.metrics.change_map import change_maps, live_codes, locality


def test_the_change_map_of_a_linear_generator():
    directions = torch.rand(2, 3, 6, 4, generator=torch.Generator().manual_seed(0)) * 0.05
    # Two independent draws of a code differ with variance 2.
    expected = 2 * directions.square().mean(dim=1).numpy()
    np.testing.assert_allclose(
        change_maps(toys.linear(directions), draws=8000), expected, rtol=0.06
    )


def test_change_maps_do_not_depend_on_the_batch(monkeypatch):
    whole = change_maps(toys.bars(), draws=20)
    monkeypatch.setattr(change_map, "batch_size_of", lambda model: 3)
    np.testing.assert_allclose(change_maps(toys.bars(), draws=20), whole, rtol=1e-5)
    assert whole[0, :6].any() and not whole[0, 6:].any() and not whole[2].any()


def test_a_code_without_tpl_is_live_if_it_changes_many_pixels():
    maps = np.array([1.0, 0.2, 0.05, 0.01])[:, None, None] * np.ones((2, 2))
    active = np.array([True, False, False, True])
    assert live_codes(active, maps).tolist() == [True, True, False, True]
    assert not live_codes(np.zeros(4, bool), maps).any()


@pytest.fixture
def masked():
    directions, masks = torch.zeros(4, 1, 4, 4), torch.zeros(4, 4, 4)
    directions[:, 0, 0], directions[:, 0, 3] = 0.06, 0.02
    directions[3] = 0
    # Half of the maximum is 0.2, so the region is rows 0 and 1.
    masks[0] = torch.tensor([0.4, 0.2, 0.19, 0.0])[:, None]
    masks[1], masks[2, 3], masks[3] = 1, 1, 1
    return toys.with_masks(toys.linear(directions), masks, [True, False, True, True])


def test_locality_is_the_share_inside_the_half_maximum_region(masked):
    found = locality(masked, [True, True, True, False])
    assert [entry.code for entry in found.per_code] == [0, 2]
    assert [entry.share for entry in found.per_code] == pytest.approx([0.9, 0.1], abs=1e-4)
    assert [entry.area for entry in found.per_code] == [0.5, 0.25]
    assert found.scores == pytest.approx({"locality": 0.5, "locality_area": 0.375}, abs=1e-4)


def test_locality_without_a_masked_active_code_or_without_change(masked):
    assert locality(masked, [False, True, False, False]).scores == {}
    assert locality(masked, [False, False, False, True]).per_code[0].share == 0


def test_each_draw_has_its_own_region():
    def side_of(codes):
        return torch.stack([codes[:, 0] > 0, codes[:, 0] <= 0], dim=1).float()[:, None, None]

    model = wherewhat.wrap(lambda c: side_of(c) * c[:, 1].sigmoid().view(-1, 1, 1, 1), None, 2)
    model.has_mask = torch.tensor([False, True])
    model.masks = lambda codes: side_of(codes).expand(-1, 2, -1, -1)
    assert locality(model, [True, True]).scores == {"locality": 1.0, "locality_area": 0.5}
