"""Our own methods as plain PyTorch would run them: the same networks and the same losses.

Everything is float32 and channels first, the ResNet keeps its batch norms and its 7×7 stem, Muon
takes the five usual Newton-Schulz steps, and Adam goes tensor by tensor. It changes the package
in place, so it needs a process of its own.
"""

from collections.abc import Iterator

import torch
from torch import Tensor
from torch.nn import functional

from wherewhat.config.toml import change_config
from wherewhat.data.dataset import Dataset
from wherewhat.features import resnet
from wherewhat.features.base import imagenet_normalized
from wherewhat.methods import muon
from wherewhat.methods.settings import Config
from wherewhat.training.distributed import World
from wherewhat.training.trainer import Trainer


class PlainResNet18(resnet.ResNet18):
    """timm's network as it is published."""

    def converted(self, published: dict[str, Tensor]) -> dict[str, Tensor]:
        self._state = published
        return super().converted(published)

    def maps(self, images: Tensor) -> Iterator[Tensor]:
        self._state = {name: tensor.to(images.device) for name, tensor in self._state.items()}
        yield (x := self._layer("conv1", "bn1", imagenet_normalized(images).contiguous(), 2).relu())
        x = functional.max_pool2d(x, 3, 2, 1)
        for name in (f"layer{stage}.{block}" for stage in range(1, 5) for block in range(2)):
            stride = 2 if f"{name}.downsample.0.weight" in self._state else 1
            hidden = self._layer(f"{name}.conv1", f"{name}.bn1", x, stride).relu()
            if stride == 2:
                x = self._layer(f"{name}.downsample.0", f"{name}.downsample.1", x, stride)
            yield (x := (x + self._layer(f"{name}.conv2", f"{name}.bn2", hidden, 1)).relu())

    def _layer(self, convolution: str, norm: str, x: Tensor, stride: int) -> Tensor:
        kernel = self._state[f"{convolution}.weight"]
        x = functional.conv2d(x, kernel, None, stride, kernel.shape[-1] // 2)
        parts = ("running_mean", "running_var", "weight", "bias")
        return functional.batch_norm(x, *(self._state[f"{norm}.{part}"] for part in parts))


def plainly_orthogonalized(matrix: Tensor) -> Tensor:
    if matrix.shape[0] > matrix.shape[1]:
        return plainly_orthogonalized(matrix.T).T
    return muon.newton_schulz(matrix / (matrix.norm() + 1e-12))


def untuned_trainer(config: Config, pictures: Dataset, device: torch.device) -> Trainer:
    resnet.ResNet18, muon.orthogonalized = PlainResNet18, plainly_orthogonalized
    muon.orthogonalized_batch = lambda matrices, _: list(map(plainly_orthogonalized, matrices))
    config = change_config(config, {"runtime.precision": "float32"})
    trainer = Trainer(config, pictures, World(device))
    for network in (trainer.setup.model, trainer.setup.helpers, trainer.ema):
        network.to(memory_format=torch.contiguous_format)
        for layer in network.modules():
            if getattr(layer, "weight", torch.empty(0)).ndim == 4:
                layer.register_forward_pre_hook(lambda _, x: (x[0].contiguous(), *x[1:]))
    for phase in trainer.setup.phases:
        phase.optimizer.param_groups[0] |= {"fused": False, "foreach": False}
    return trainer
