"""Our addition: D as small heads on a frozen ResNet-18, as in Projected GAN (Sauer et al. 2021).

It already knows what photographs are made of, so it teaches G from the first steps, without R1.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from wherewhat.methods.adversarial.augmentation import augment
from wherewhat.methods.adversarial.discriminator import AUGMENTED, FakeSampler
from wherewhat.methods.adversarial.settings import AdversarialConfig
from wherewhat.methods.draws import Draws
from wherewhat.methods.muon import Muon, is_matrix
from wherewhat.methods.perception import STAGE_3, Features, Perception, overshoot
from wherewhat.methods.phase import Batch, Phase, Terms
from wherewhat.nets.build import place

OVERSHOOT_WEIGHT = 10


class DiscriminatorHead(nn.Module):
    """One logit a place, from one layer of features, as in Projected GAN (Sauer et al. 2021).

    With `conditions`, each place has a projection term of its own (Miyato and Koyama 2018).
    `deep` adds a residual 3×3 convolution, which compares neighbouring places.
    """

    mean: Tensor
    scale: Tensor

    def __init__(
        self, examples: Tensor, width: int, hidden: int, conditions: int, deep: bool
    ) -> None:
        super().__init__()
        _, channels, rows, columns = examples.shape
        variance = examples.var((0, 2, 3), keepdim=True, correction=0)
        self.register_buffer("mean", examples.mean((0, 2, 3), keepdim=True))
        self.register_buffer("scale", (variance + 0.05 * variance.mean() + 1e-4).rsqrt())
        stride = 2 if min(rows, columns) >= 6 else 1
        self.first = nn.Conv2d(channels, width, stride, stride)
        self.position = nn.Parameter(torch.zeros(1, width, rows // stride, columns // stride))
        self.second, self.last = nn.Conv2d(width, hidden, 1), nn.Conv2d(hidden, 1, 1)
        self.middle = nn.Conv2d(width, width, 3, padding=1) if deep else None
        if conditions:
            size = hidden * (rows // stride) * (columns // stride)
            self.embedding = nn.Parameter(torch.zeros(conditions, size))

    def forward(self, maps: Tensor, condition: Tensor | None) -> Tensor:
        x = functional.leaky_relu(self.first((maps - self.mean) * self.scale) + self.position, 0.2)
        if self.middle:
            x = x + functional.leaky_relu(self.middle(x), 0.2)
        x = functional.leaky_relu(self.second(x), 0.2)
        logits = self.last(x).float()
        if condition is None:
            return logits
        places = x.movedim(1, -1)
        return logits + (places * (condition @ self.embedding).view(places.shape)).sum(-1)[:, None]


class ProjectedDiscriminator(nn.ModuleList):
    """A head for each layer of features."""

    def __init__(
        self,
        examples: Sequence[Tensor],
        width: int,
        hidden: int,
        conditions: int = 0,
        deep: bool = False,
    ) -> None:
        super().__init__(
            DiscriminatorHead(maps, width, hidden, conditions, deep) for maps in examples
        )

    def generator_loss(self, fake: Sequence[Tensor], condition: Tensor | None = None) -> Tensor:
        return self._softplus_loss(fake, condition, -1)

    def loss(
        self, real: Sequence[Tensor], fake: Sequence[Tensor], condition: Tensor | None = None
    ) -> Tensor:
        return self._softplus_loss(real, condition, -1) + self._softplus_loss(fake, condition, 1)

    def optimizer(self, rate: float) -> Muon:
        kernels = (weight for name, weight in self.named_parameters() if name.endswith("weight"))
        muon = Muon(list(self.parameters()), list(filter(is_matrix, kernels)), rate)
        muon.param_groups[0]["betas"] = (0.5, 0.99)
        return muon

    def _softplus_loss(
        self, features: Sequence[Tensor], condition: Tensor | None, sign: int
    ) -> Tensor:
        logits = (head(maps, condition) for head, maps in zip(self, features, strict=True))
        return torch.stack([functional.softplus(sign * each).mean() for each in logits]).mean()


class ProjectedAdversary:
    """Stands in for `Adversary`."""

    def __init__(
        self,
        config: AdversarialConfig,
        picture_count: int,
        perception: Perception,
        examples: Features,
    ) -> None:
        self._config, self._perception = config, perception
        self._augmented = config.loss.augments(picture_count)
        width, hidden = config.discriminator.widths
        heads = ProjectedDiscriminator(examples.for_discriminator, width, hidden)
        self._heads = place(heads, examples.for_discriminator[0].device)
        self.helpers = nn.ModuleDict({"discriminator": self._heads})
        self.remark = AUGMENTED if self._augmented else ""

    def generator_loss(self, fake: Tensor, batch: Batch, draws: Draws) -> Tensor:
        features = self._features(fake.clamp(-1, 1), batch, draws)
        batch.cache["fake"] = [maps.detach() for maps in features]
        return self._heads.generator_loss(features) + OVERSHOOT_WEIGHT * overshoot(fake)

    def phases(self, sample_fakes: FakeSampler, first_step: int = 0) -> list[Phase]:
        """It always reuses the fakes of G's step: their features are most of its cost."""

        def loss(batch: Batch, draws: Draws) -> tuple[Tensor, Terms]:
            if self._augmented:
                real = self._features(batch.real, batch, draws)
            else:
                real = self._perception.of_real(batch).for_discriminator
            mean = self._heads.loss(real, batch.cache["fake"])
            return mean, {"discriminator": mean}

        opt_d = self._heads.optimizer(self._config.training.learning_rate)
        weights = list(self._heads.parameters())
        return [Phase("discriminator", weights, opt_d, loss, first_step=first_step)]

    def _features(self, images: Tensor, batch: Batch, draws: Draws) -> Sequence[Tensor]:
        augmented = augment(images, draws) if self._augmented else images
        return self._perception(augmented, STAGE_3, batch.images_seen).for_discriminator
