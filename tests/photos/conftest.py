import numpy as np
import pytest
import torch
from PIL import Image
from sklearn.datasets import load_sample_images

from wherewhat.errors import MissingDependencyError
from wherewhat.features.resnet import load_resnet18


@pytest.fixture(scope="session")
def resnet():
    try:
        load_resnet18(torch.device("cpu"))
    except MissingDependencyError as error:
        pytest.skip(str(error))


@pytest.fixture(scope="session")
def crops():
    """crops(count, width, height): parts of scikit-learn's photograph of a flower, N×H×W×3."""
    flower = Image.fromarray(load_sample_images().images[1])

    def cut(count, width, height):
        corners = np.random.default_rng(0).integers((100, 50), (300, 150), (count, 2)).tolist()
        boxes = [(x, y, x + 240, y + 240 * height // width) for x, y in corners]
        return np.stack([flower.resize((width, height), box=box) for box in boxes])

    return cut
