"""InfoGAN's term: Q(G(c)) regresses on c."""

from torch import Tensor

from wherewhat.methods.draws import Draws
from wherewhat.methods.gan.fakes import Fakes
from wherewhat.methods.phase import Batch, Terms


def infogan_term(fakes: Fakes, batch: Batch, draws: Draws) -> tuple[Tensor, Terms]:
    """The images, and the mean of ‖Q(G(c)) − c‖²."""
    codes, noise = fakes.draw_inputs(draws)
    images = fakes.generator(codes, noise)
    return images, {"codes": (fakes.recognize(images, draws) - codes).square().sum(1).mean()}
