import numpy as np
import pytest
import tiny
import torch

from wherewhat.methods.adversarial.augmentation import CHANCE, augment
from wherewhat.methods.draws import Draws


class Chosen:
    """Draws that pick the changes and their amounts, each from −1 to 1."""

    def __init__(self, colour=None, shift=None, hole=None):
        chosen = [0.9 if change is None else 0.1 for change in (colour, shift, hole)]
        amounts = [*(colour or (1, 1, 1)), *(shift or (1, 1)), *(hole or (0, 0))]
        self.uniform = torch.tensor([[*chosen, *((amount + 1) / 2 for amount in amounts)]])

    def normal(self, count):
        return torch.special.ndtri(self.uniform)


PICTURE = np.random.default_rng(0).uniform(-1, 1, (3, 16, 16)).astype(np.float32)


def changed(**changes):
    return augment(torch.from_numpy(PICTURE)[None], Chosen(**changes))[0].numpy()


def test_each_change_alone():
    np.testing.assert_array_equal(changed(), PICTURE)
    grey = np.broadcast_to(PICTURE.mean(0), PICTURE.shape)
    np.testing.assert_allclose(changed(colour=(0.5, -1, 0)), grey + 0.25, atol=1e-5)
    np.testing.assert_allclose(changed(colour=(0, 0, -1)), (PICTURE + grey.mean()) / 2, atol=1e-5)
    moved = np.pad(PICTURE[:, :-2, 1:], [(0, 0), (2, 0), (0, 1)])
    np.testing.assert_array_equal(changed(shift=(1, -0.5)), moved)
    holed = PICTURE.copy()
    holed[:, 4:12, 12:] = 0
    np.testing.assert_array_equal(changed(hole=(0, 1)), holed)


def test_some_pictures_pass_unchanged():
    pictures = torch.from_numpy(PICTURE).expand(4000, -1, -1, -1)
    same = (augment(pictures, Draws(0, 4000, slice(None), tiny.CPU)) == pictures).all((1, 2, 3))
    assert float(same.float().mean()) == pytest.approx((1 - CHANCE) ** 3, abs=0.01)


@pytest.mark.parametrize(("below", "on"), [(0, False), (20, False), (21, True)])
def test_the_set_s_size_switches_it_on_for_the_discriminator_alone(below, on):
    def first_step(trainer):
        seen = {"recognizer": [], "discriminator": []}
        networks = {**trainer.setup.model, **trainer.setup.helpers}
        for name, inputs in seen.items():
            networks[name].layers.register_forward_pre_hook(lambda _, x, to=inputs: to.append(x[0]))
        trainer.step()
        return seen

    plain = first_step(tiny.trainer(loss__augment_below=0))
    found = first_step(tiny.trainer(loss__augment_below=below))
    assert torch.equal(found["recognizer"][0], plain["recognizer"][0])
    # G's step, D's step and R1.
    pairs = zip(found["discriminator"], plain["discriminator"], strict=True)
    assert [not torch.equal(*pair) for pair in pairs] == [on] * 3
