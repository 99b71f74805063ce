"""Models whose codes act in known places."""

import tiny
import torch

import wherewhat
from wherewhat.model.trained import Header, Model
from wherewhat.nets.build import seeded_weights
from wherewhat.nets.photos.architecture import PhotoArchitecture


def squares(across=6):
    """Code i lightens square i of a board, row by row. The later the stronger, but 3 is dead."""
    gains = torch.linspace(0.05, 0.15, across**2).index_fill(0, torch.tensor(3), 0)

    def generate(codes):
        board = (0.5 + codes * gains).clamp(0, 1).view(-1, 1, across, 1, across, 1)
        return board.expand(-1, 1, across, 4, across, 4).reshape(-1, 1, 4 * across, 4 * across)

    return wherewhat.wrap(generate, latent_dim=across**2)


def untrained_photos():
    architecture = PhotoArchitecture(
        resolution=16, channels=3, latent_dim=8, width=1, backdrop=False
    )
    with seeded_weights(0):
        weights = architecture.build().state_dict()
        for name, weight in weights.items():
            if "second.weight" in name or "noise" in name:  # these start as zeros
                weight.normal_(0, 0.03)
    preprocessing = wherewhat.open_dataset(tiny.pixels(2)).preprocessing
    return Model(Header(architecture=architecture, preprocessing=preprocessing), weights)
