"""The training pictures as a method sees them."""

from wherewhat.protocols import Pictures


class TrainingPictures:
    """Pixels alone, so that labels cannot reach training. Held-out pictures are not among them.

    `images(indices)` gives N×C×H×W in [0, 1], and `pixels(indices)` N×H×W×C in uint8.
    """

    def __init__(self, pictures: Pictures) -> None:
        self.resolution, self.channels = pictures.resolution, pictures.channels
        self.images, self.pixels = pictures.images, pictures.pixels
        self._count = len(pictures)

    def __len__(self) -> int:
        return self._count
