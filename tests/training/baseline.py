"""PS-SC computed the way its authors' code does, in plain PyTorch.

The networks hold the same parameters as the package's, but none of its computation is used: SC
loops over the codes, features are channels first, every gain and filter is its own operation, the
constant is tiled over the batch, Adam and averaging go tensor by tensor, and D's step generates
fresh fakes. As in TensorFlow, no gradient is computed for a network that is not being trained.
The throughput benchmark times it, and the tests use it as their oracle.
"""

import copy
import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from wherewhat.data.dataset import Dataset
from wherewhat.methods import TrainingPictures
from wherewhat.methods.adversarial.augmentation import augment
from wherewhat.methods.draws import Draws
from wherewhat.methods.settings import Config
from wherewhat.nets import code_layers, critic, layers
from wherewhat.nets.build import seeded_weights
from wherewhat.nets.gan import Generator
from wherewhat.registry import method_of
from wherewhat.seeds import derive_seed
from wherewhat.training.feed import Feed


def scaled(weight: Tensor) -> Tensor:
    return weight / math.sqrt(weight[0].numel())


def activate(x: Tensor) -> Tensor:
    return functional.leaky_relu(x, 0.2) * math.sqrt(2)


def low_pass(x: Tensor, padding: int, gain: float = 1.0) -> Tensor:
    taps = x.new_tensor([1, 3, 3, 1])
    kernel = (torch.outer(taps, taps) * gain / 64).repeat(x.shape[1], 1, 1, 1)
    return functional.conv2d(x, kernel, padding=padding, groups=x.shape[1])


def conv(layer: layers.Conv, x: Tensor) -> Tensor:
    weight = scaled(layer.weight)
    size = weight.shape[-1]
    if layer.resample == "up":
        x = low_pass(functional.conv_transpose2d(x, weight.transpose(0, 1), stride=2), 1, gain=4)
    elif layer.resample == "down":
        x = functional.conv2d(low_pass(x, size // 2 + 1), weight, stride=2)
    else:
        x = functional.conv2d(x, weight, padding=size // 2)
    if layer.bias is not None:
        x = x + layer.bias[:, None, None]
    return activate(x) if layer.activate else x


def normalize(x: Tensor) -> Tensor:
    centred = x - x.mean((2, 3), keepdim=True)
    return centred * (centred.square().mean((2, 3), keepdim=True) + 1e-8).rsqrt()


def masks(layer: code_layers.MaskedLayer, x: Tensor) -> Tensor:
    if isinstance(layer, code_layers.SoftmaxMasks):
        logits = conv(layer.attention, x)
        return logits.flatten(2).softmax(2).view_as(logits)
    logits = x.mean((2, 3)) @ scaled(layer.gates.weight).T
    gates = logits.view(len(x), layer.count, -1, 4, x.shape[2]).softmax(-1).cumsum(-1)
    top, bottom, left, right = gates.unbind(3)
    rows, columns = top * (1 - bottom), left * (1 - right)
    return (rows[..., :, None] * columns[..., None, :]).mean(2)


def masked_layer(layer: code_layers.MaskedLayer, x: Tensor, codes: Tensor) -> Tensor:
    where, normalized = masks(layer, x), normalize(x)
    for i in range(layer.count):
        style = codes[:, i, None, None] * layer.style_weight[i] + layer.style_bias[i]
        styled = normalized * (1 + style[:, 0, :, None, None]) + style[:, 1, :, None, None]
        x = x * (1 - where[:, i, None]) + styled * where[:, i, None]
    return x


def adain(layer: code_layers.AdaIN, x: Tensor, codes: Tensor) -> Tensor:
    weight = layer.style_weight / math.sqrt(layer.count)
    style = torch.einsum("bn,nkc->bkc", codes, weight) + layer.style_bias
    return normalize(x) * (1 + style[:, 0, :, None, None]) + style[:, 1, :, None, None]


def res_conv(layer: layers.ResConv, x: Tensor) -> Tensor:
    skip = functional.interpolate(x, scale_factor=layer.factor) if layer.factor > 1 else x
    for inner in layer.main:
        x = conv(inner, x)
    return x + conv(layer.skip, skip)


def generate(generator: Generator, codes: Tensor, noise: list[Tensor]) -> Tensor:
    x = generator.const.repeat(len(codes), 1, 1, 1)
    planes, used = iter(noise), 0
    if generator.squash_codes:
        codes = (2 * torch.special.ndtr(codes) - 1) * math.sqrt(3)
    for layer in generator.layers:
        if isinstance(layer, code_layers.CodeLayer):
            apply = adain if isinstance(layer, code_layers.AdaIN) else masked_layer
            x = apply(layer, x, codes[:, used : used + layer.count])
            used += layer.count
        elif isinstance(layer, layers.NoisyConv):
            x = functional.conv2d(x, scaled(layer.weight), padding=1)
            x = activate(x + next(planes) * layer.strength + layer.bias[:, None, None])
        else:
            x = res_conv(layer, x) if isinstance(layer, layers.ResConv) else conv(layer, x)
    x = conv(generator.to_image, x)
    # The authors have no such layer, so it is the package's on both sides.
    return x if generator.placement is None else generator.placement(x, codes[:, used:])


def read(network: critic.Critic, x: Tensor) -> Tensor:
    for layer in network.layers:
        if isinstance(layer, layers.Conv):
            x = conv(layer, x)
        elif isinstance(layer, layers.StridedConv):
            x = functional.conv2d(x, scaled(layer.weight), stride=2, padding=1)
            x = activate(x + layer.bias[:, None, None])
        elif isinstance(layer, critic.DownBlock):
            x = (conv(layer.second, conv(layer.first, x)) + conv(layer.skip, x)) / math.sqrt(2)
        elif isinstance(layer, critic.MinibatchDeviation):
            variance = x.view(-1, layer.group, *x.shape[1:]).var(1, correction=0)
            deviation = (variance + 1e-8).sqrt().mean((1, 2, 3)).repeat_interleave(layer.group)
            x = torch.cat([x, deviation.view(-1, 1, 1, 1).expand(-1, 1, *x.shape[2:])], dim=1)
        elif isinstance(layer, layers.Dense):
            x = x.flatten(1) @ scaled(layer.weight).T + layer.bias
            x = activate(x) if layer.activate else x
    return x


class BaselineTrainer:
    """Starts from the package's weights for the seed, and draws the same random numbers."""

    def __init__(self, config: Config, pictures: Dataset, device: torch.device) -> None:
        with seeded_weights(config.seed):
            setup = method_of(config).build(config, TrainingPictures(pictures), device)
        self.config, self.device, self.steps = config, device, 0
        self.model = _channels_first(setup.model)
        self.discriminator = _channels_first(setup.helpers["discriminator"])
        self.average = copy.deepcopy(self.model)
        self.feed = Feed(pictures, config.seed, config.data.mirror, device)
        self.augmented = len(pictures) < config.loss.augment_below
        interval = config.loss.r1_interval
        self.g_adam = self._adam(self.model, config.training.generator_rate_factor)
        self.d_adam = self._adam(self.discriminator, interval / (interval + 1))

    def _adam(self, network: nn.Module, factor: float) -> torch.optim.Adam:
        training = self.config.training
        betas = (training.beta1**factor, training.beta2**factor)
        rate = training.learning_rate * factor
        return torch.optim.Adam(network.parameters(), rate, betas, foreach=False, fused=False)

    def step(self) -> None:
        real = self.real()
        self._descend(self.g_adam, self.generator_loss(real))
        self._descend(self.d_adam, self.discriminator_loss(real))
        if self.steps % self.config.loss.r1_interval == 0:
            self._descend(self.d_adam, self.r1_loss(real))
        self.steps += 1
        training = self.config.training
        ramped = training.average_rampup * self.steps * training.batch
        kept = 0.5 ** (training.batch / min(training.average_kimg * 1000, ramped or math.inf))
        with torch.no_grad():
            for mean, weight in zip(
                self.average.parameters(), self.model.parameters(), strict=True
            ):
                mean.copy_(weight + (mean - weight) * kept)

    def real(self) -> Tensor:
        batch = self.config.training.batch
        real = self.feed.images(self.steps * batch, (self.steps + 1) * batch)
        return torch.empty(real.shape, device=self.device).copy_(real)

    def generator_loss(self, real: Tensor) -> Tensor:
        settings, batch = self.config.loss, self.config.training.batch
        draws, codes, noise = self._inputs("generator")
        kimg = self.steps * batch / 1000
        if settings.choose_k == "cycle":
            k = torch.full((batch,), self.steps * batch // 1000 % codes.shape[1])
        else:
            k = draws.ascending_integers(codes.shape[1])
        is_k = functional.one_hot(k, codes.shape[1]).to(codes)
        perturbed = codes + is_k * draws.normal(1) * math.sqrt(settings.p_var)
        pair = [generate(self.model["generator"], c, noise) for c in (codes, perturbed)]
        q, q_perturbed = (self._recognize(images, draws) for images in pair)
        loss_k = (q - codes).square() + (q_perturbed - perturbed).square()
        loss_others = 2 * ((q + q_perturbed) / 2 - codes).square()
        simplicity = (is_k * loss_k + (1 - is_k) * loss_others).sum(1).mean() / 2
        loss = functional.softplus(-read(self.discriminator, self._shown(pair[0], draws))).mean()
        if settings.change_weight:
            change = ((pair[0] - pair[1]).square().mean((1, 2, 3)) + 1e-6).sqrt().mean()
            half_lives = kimg / (settings.change_half_life_kimg or math.inf)
            loss = loss + settings.change_weight / 2**half_lives * change
        if settings.reconstruction_weight and kimg >= settings.reconstruction_start_kimg:
            noise = draws.noise(self.model["generator"].noise_shapes)
            again = generate(self.model["generator"], self._recognize(real, draws), noise)
            loss = loss + settings.reconstruction_weight * functional.mse_loss(again, real)
        return loss + settings.code_weight * simplicity

    def discriminator_loss(self, real: Tensor) -> Tensor:
        draws, codes, noise = self._inputs("discriminator")
        with torch.no_grad():
            fake = generate(self.model["generator"], codes, noise)
        on_fake, on_real = (read(self.discriminator, self._shown(x, draws)) for x in (fake, real))
        return (functional.softplus(on_fake) + functional.softplus(-on_real)).mean()

    def r1_loss(self, real: Tensor) -> Tensor:
        real = self._shown(real, self._draws("r1")).detach().requires_grad_()
        scores = read(self.discriminator, real).sum()
        (gradient,) = torch.autograd.grad(scores, real, create_graph=True)
        weight = self.config.loss.r1_gamma / 2 * self.config.loss.r1_interval
        return weight * gradient.square().sum((1, 2, 3)).mean()

    def _recognize(self, images: Tensor, draws: Draws) -> Tensor:
        if limit := self.config.loss.q_clip:
            images = images.clamp(-limit, limit)
        if deviation := self.config.loss.q_noise:
            images = images + deviation * draws.normal(*images.shape[1:])
        return read(self.model["recognizer"], images)

    def _shown(self, images: Tensor, draws: Draws) -> Tensor:
        return augment(images, draws) if self.augmented else images

    def _draws(self, phase: str) -> Draws:
        seed = derive_seed(self.config.seed, self.steps, phase)
        return Draws(seed, self.config.training.batch, slice(None), self.device)

    def _inputs(self, phase: str) -> tuple[Draws, Tensor, list[Tensor]]:
        generator, draws = self.model["generator"], self._draws(phase)
        codes = draws.codes(self.config.generator.prior, len(generator.has_mask))
        return draws, codes, draws.noise(generator.noise_shapes)

    @staticmethod
    def _descend(adam: torch.optim.Adam, loss: Tensor) -> None:
        weights = adam.param_groups[0]["params"]
        gradients = torch.autograd.grad(loss, weights, materialize_grads=True)
        for weight, gradient in zip(weights, gradients, strict=True):
            weight.grad = gradient
        adam.step()
        adam.zero_grad()


def _channels_first(network: nn.Module) -> nn.Module:
    for parameter in network.parameters():
        parameter.data = torch.empty_like(parameter, memory_format=torch.contiguous_format).copy_(
            parameter.data
        )
    return network
