"""`photos` against pythae's β-VAE, with pythae's own networks for 64 px faces.

    pip install pythae
    python benchmarks/peer_pythae.py DATA WORK [--minutes 20]

The β-VAE's learning rate is the best of three short trials, by PSNR on the tuning split, and those
trials are not charged to it. It has β = 1, pythae's default and the kindest to its PSNR, and the 64
codes of pythae's benchmark. `photos` gets a tenth of its time, choosing the codes included.
"""

import argparse
import json
import time
from pathlib import Path

import torch
from photo_sets import SETS, face_tad, in_batches
from pythae.models import BetaVAE, BetaVAEConfig
from pythae.models.nn.benchmarks.celeba import Decoder_Conv_AE_CELEBA, Encoder_Conv_VAE_CELEBA

import wherewhat

FACES = SETS["faces"]
RATES = (1e-4, 3e-4, 1e-3)
BATCH = 32
SHARE_FOR_A_TRIAL = 0.075


def trained_vae(pictures, rate, seconds):
    torch.manual_seed(0)
    config = BetaVAEConfig(input_dim=(3, 64, 64), latent_dim=64)
    vae = BetaVAE(config, Encoder_Conv_VAE_CELEBA(config), Decoder_Conv_AE_CELEBA(config))
    adam, deadline = torch.optim.Adam(vae.parameters(), rate), time.perf_counter() + seconds
    while time.perf_counter() < deadline:
        adam.zero_grad()
        vae({"data": pictures.images(torch.randint(len(pictures), (BATCH,)))}).loss.backward()
        adam.step()
    vae.eval().requires_grad_(False)
    return wherewhat.wrap(
        lambda codes: vae.decoder(codes).reconstruction,
        lambda images: vae.encoder(images).embedding,
        latent_dim=config.latent_dim,
    )


def psnr(model, pictures, count):
    images = pictures.images(torch.linspace(0, len(pictures) - 1, count).long())
    again = in_batches(model.generate, in_batches(model.encode, images))
    return float(-10 * (again - images).square().mean().log10())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--minutes", type=float, default=20)
    parser.add_argument("--ours", type=float, default=0.75, help="minutes of steps for photos")
    parser.add_argument("--sides", nargs="+", default=["pythae", "photos"])
    options = parser.parse_args()
    train, tune, test = (
        FACES.opened(options.data, split, options.work) for split in ("train", "tune", "test")
    )

    def show(model, **facts):
        codes = in_batches(model.encode, test.images(torch.arange(len(test))))
        tad = face_tad(options.data, FACES.files(options.data, "test"), codes)
        print(json.dumps(facts | {"psnr": psnr(model, test, 1000), **tad.scores}), flush=True)

    if "pythae" in options.sides:
        seconds = 60 * options.minutes
        trials = {
            rate: psnr(trained_vae(train, rate, SHARE_FOR_A_TRIAL * seconds), tune, 128)
            for rate in RATES
        }
        show(trained_vae(train, max(trials, key=trials.get), seconds), trials=trials)
    for seed in range(3) if "photos" in options.sides else ():
        started = time.perf_counter()
        settings = {"data.recipe": FACES.recipe, "output.report": False}
        out = options.work / f"against-pythae-{seed}"
        model = wherewhat.train(
            train, out, "photos", minutes=options.ours, seed=seed, set=settings, force=True
        )
        show(model, seed=seed, minutes=(time.perf_counter() - started) / 60)


if __name__ == "__main__":
    main()
