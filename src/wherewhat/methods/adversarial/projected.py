"""Our addition: D as small heads on a frozen ResNet-18, as in Projected GAN (Sauer et al. 2021).

It already knows what photographs are made of, so it teaches G from the first steps, without R1.
"""

from collections.abc import Sequence

from torch import Tensor, nn

from wherewhat.methods.adversarial.augmentation import augment
from wherewhat.methods.adversarial.discriminator import AUGMENTED, Redraw
from wherewhat.methods.adversarial.settings import AdversarialConfig
from wherewhat.methods.critics import ProjectedDiscriminator, overshoot
from wherewhat.methods.draws import Draws
from wherewhat.methods.perception import STAGE_3, Features, Perception
from wherewhat.methods.phase import Batch, Phase, Terms
from wherewhat.nets.build import place

_OVERSHOOT_WEIGHT = 10


class ProjectedAdversary:
    def __init__(
        self,
        config: AdversarialConfig,
        picture_count: int,
        perception: Perception,
        examples: Features,
    ) -> None:
        self._config, self._perception = config, perception
        self._augmented = config.loss.augments(picture_count)
        heads = ProjectedDiscriminator(examples.judged, *config.discriminator.widths)
        self._heads = place(heads, examples.judged[0].device)
        self.helpers = nn.ModuleDict({"discriminator": self._heads})
        self.remark = AUGMENTED * self._augmented

    def fooling_loss(self, fake: Tensor, batch: Batch, draws: Draws) -> Tensor:
        judged = self._judged(fake.clamp(-1, 1), batch, draws)
        batch.kept["fake"] = [maps.detach() for maps in judged]
        return self._heads.fooling_loss(judged) + _OVERSHOOT_WEIGHT * overshoot(fake)

    def phases(self, redraw: Redraw, first_step: int = 0) -> list[Phase]:
        """It always reuses the fakes of G's step: their features are most of its cost."""

        def loss(batch: Batch, draws: Draws) -> tuple[Tensor, Terms]:
            if self._augmented:
                real = self._judged(batch.real, batch, draws)
            else:
                real = self._perception.of_real(batch).judged
            mean = self._heads.loss(real, batch.kept["fake"])
            return mean, {"discriminator": mean}

        muon = self._heads.optimizer(self._config.training.learning_rate)
        weights = list(self._heads.parameters())
        return [Phase("discriminator", weights, muon, loss, first_step=first_step)]

    def _judged(self, images: Tensor, batch: Batch, draws: Draws) -> Sequence[Tensor]:
        shown = augment(images, draws) if self._augmented else images
        return self._perception(shown, STAGE_3, batch.images_seen).judged
