"""Models whose codes act in known places."""

import tiny
import torch

import wherewhat


def squares(across=6):
    """Code i lightens square i of a board, row by row. The later the stronger, but 3 is dead."""
    gains = torch.linspace(0.05, 0.15, across**2).index_fill(0, torch.tensor(3), 0)

    def generate(codes):
        board = (0.5 + codes * gains).clamp(0, 1).view(-1, 1, across, 1, across, 1)
        return board.expand(-1, 1, across, 4, across, 4).reshape(-1, 1, 4 * across, 4 * across)

    return wherewhat.wrap(generate, latent_dim=across**2)


untrained_photos = tiny.untrained_photos
