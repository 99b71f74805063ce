"""What is recorded of a frozen model, and compared with it later."""

import torch

RESUMED_KIMG = 0.128


def outputs(model, images):
    # No random generator is asked, so that the codes outlive any version of torch.
    codes = (torch.arange(2.0 * model.latent_dim) * 1.7).sin().view(2, -1) * 1.5
    found = {
        "generate": model.generate(codes),
        "seeded": model.generate(codes, noise_seeds=[3, 4]),
        "masks": model.masks(codes[:1]),
        "has_mask": model.has_mask,
    }
    if model.can_encode:
        found["encode"] = model.encode(images)
    if (divergences := model.posterior_kl(images)) is not None:
        found["posterior_kl"] = divergences
    return {name: tensor.contiguous() for name, tensor in found.items()}


def weights(model):
    return {f"weights.{k}": v.contiguous() for k, v in model.networks.state_dict().items()}


def names_and_controls(model):
    controls = {name: it.model_dump(mode="json") for name, it in model.controls.items()}
    return {"names": dict(model.code_names), "controls": controls}
