"""What is measured on each set of photo_sets.py. Scores count the controls alone.

Each function gets DATA, the model, and the held-out files with their images and codes.
"""

import re

import numpy as np
import torch
from photo_sets import BODY_TYPES, NOT_WHITE, body_types, face_tad, in_batches
from scipy.stats import spearmanr
from sklearn.metrics import roc_auc_score
from torch.nn import functional

FACE_ATTRIBUTES = ("Smiling", "Male", "Bangs", "Wearing_Hat", "Eyeglasses", "Blond_Hair")


def best_code(codes, values, besides=None):
    """The code that follows the values most closely, and its |Spearman|."""
    rho = np.nan_to_num(np.abs([spearmanr(code, values).statistic for code in codes.T.numpy()]))
    if besides is not None:
        rho[besides] = 0
    return int(rho.argmax()), float(rho.max())


def aurocs(controls, label):
    found = np.array([roc_auc_score(label, control) for control in controls.T])
    return np.maximum(found, 1 - found)


def ends(model, codes, control, reach=2.0):
    """The pictures with one control at −reach, and at +reach."""
    index = torch.tensor([control])
    return [in_batches(model.generate, codes.index_fill(1, index, v)) for v in (-reach, reach)]


def face_scores(data, model, files, images, codes):
    tad = face_tad(data, files, codes[:, : model.control_count])
    scores = dict(tad.scores)
    for entry in tad.attributes:
        if entry.name in FACE_ATTRIBUTES:
            scores |= {f"{entry.name}_auroc": entry.auroc, f"{entry.name}_code": entry.code}
    return scores


def darkest_spots(images):
    """Row and column of the darkest 3×3 mean of green inside each eroded cell, and its depth."""
    inside = -functional.max_pool2d(-(images.amax(1, True) > 0.15).float(), 5, 1, 2) > 0
    green = functional.avg_pool2d(images[:, 1:2], 3, 1, 1)
    usual = green.masked_fill(~inside, torch.nan).flatten(1).nanmedian(1).values
    darkest, place = green.masked_fill(~inside, 1).flatten(1).min(1)
    return torch.stack(torch.unravel_index(place, images.shape[2:]), 1), usual - darkest


def cell_scores(data, model, files, images, codes):
    """The map counts as on the parasite within an eighth of the picture's side of the stain."""
    infected = np.array([file.parent.name == "Parasitized" for file in files])
    found = aurocs(codes[:, : model.control_count].numpy(), infected)
    best = int(found.argmax())
    cells = images[infected][:: max(infected.sum() // 200, 1)]
    maps = in_batches(model.attribution, cells)[:, best]
    peaks = torch.stack(torch.unravel_index(maps.flatten(1).argmax(1), maps.shape[1:]), 1)
    distances = (peaks - darkest_spots(cells)[0]).float().norm(dim=1)
    return {
        "infection_code": best,
        "infection_auroc": float(found[best]),
        "next_auroc": float(np.sort(found)[-2]),
        "peak_on_parasite": float((distances <= images.shape[2] / 8).float().mean()),
    }


def light_moments(images):
    """Size, elongation, angle and colour of the light in the middle half of the picture."""
    y, x = torch.meshgrid(*(torch.linspace(-1, 1, n) for n in images.shape[2:]), indexing="ij")
    sky = images.flatten(2).median(2).values[..., None, None]
    light = (images - sky - 0.02).clamp_min(0) * (x.hypot(y) < 0.5)
    weights = light.sum(1) / (light.sum((1, 2, 3))[:, None, None] + 1e-9)
    x, y = (at - (weights * at).sum((1, 2), True) for at in (x, y))
    xx, yy, xy = ((weights * term).sum((1, 2)) for term in (x * x, y * y, x * y))
    red, _, blue = light.sum((2, 3)).T
    return {
        "size": xx + yy,
        "elongation": (xx - yy).hypot(2 * xy) / (xx + yy + 1e-9),
        "angle": torch.atan2(2 * xy, xx - yy) / 2,
        "colour": (red - blue) / (red + blue + 1e-9),
    }


def galaxy_scores(data, model, files, images, codes):
    scores, controls = {}, codes[:, : model.control_count]
    for name, values in light_moments(images).items():
        scores[f"{name}_code"], scores[f"{name}_spearman"] = best_code(controls, values)
    elongated = codes[light_moments(images)["elongation"].argsort(descending=True)[:100]]
    low, high = (
        light_moments(end)["angle"] for end in ends(model, elongated, scores["angle_code"], 0.75)
    )
    turned = in_batches(model.encode, images[:300].rot90(1, (2, 3)))
    kept = [spearmanr(codes[:300, k], turned[:, k]).statistic for k in range(12)]
    return scores | {
        "degrees_a_unit": float(((high - low) % torch.pi).rad2deg().median() / 1.5),
        "kept_under_quarter_turn": int(np.sum(np.array(kept) >= 0.8)),
    }


def car_scores(data, model, files, images, codes):
    """The car is taken to be the middle half of the picture, and the scene its outer eighth."""
    controls = codes[:, : model.control_count].numpy()
    best = [aurocs(controls, label).max() for label in body_types(data, files).T]
    height, width = images.shape[2:]
    middle = np.s_[..., height // 4 : -height // 4, width // 4 : -width // 4]
    scene = torch.ones(height, width, dtype=torch.bool)
    scene[height // 8 : -height // 8, width // 8 : -width // 8] = False
    colour, _ = best_code(
        codes[:, : model.control_count], (images[:, 0] - images[:, 2])[middle].mean((1, 2))
    )
    low, high = ends(model, codes[:200], colour)
    change = (high - low).abs().amax(1)
    return dict(zip(BODY_TYPES, best, strict=True)) | {
        "body_type_auroc": float(np.mean(best)),
        "colour_code": colour,
        "colour_change_of_car": float(change[middle].mean()),
        "colour_change_of_scene": float(change[:, scene].mean()),
    }


def silhouette(images):
    return images.amin(1) < NOT_WHITE


def outline_height(images):
    def extent(filled):
        places = torch.arange(filled.shape[1])
        return (places * filled).amax(1) - torch.where(filled, places, len(places)).amin(1) + 1

    shoe = silhouette(images)
    return extent(shoe.any(2)).clamp_min(1) / extent(shoe.any(1)).clamp_min(1)


def colour_change(before, after):
    """The largest change of a channel's mean over the shoe."""
    means = [
        (images * silhouette(images)[:, None]).sum((2, 3))
        / silhouette(images).sum((1, 2)).clamp_min(1)[:, None]
        for images in (before, after)
    ]
    return float((means[0] - means[1]).abs().amax(1).median())


def shoe_scores(data, model, files, images, codes):
    heights, kinds = outline_height(images), np.array([file.parent.name for file in files])
    gap = heights[kinds == "Boot"].median() - heights[kinds == "Shoe"].median()
    controls, codes = codes[:, : model.control_count], codes[:: max(len(codes) // 300, 1)]
    height_code, rho = best_code(controls, heights)
    low, high = ends(model, codes[:300], height_code)
    scores = {
        "height_code": height_code,
        "height_spearman": rho,
        "height_change_in_gaps": float(
            (outline_height(high) - outline_height(low)).median().abs() / gap
        ),
        "height_colour_change": colour_change(low, high),
    }
    # The control that follows red against blue.
    shoe = silhouette(images)
    hue = ((images[:, 0] - images[:, 2]) * shoe).sum((1, 2)) / shoe.sum((1, 2)).clamp_min(1)
    colour_code, _ = best_code(controls, hue, besides=height_code)
    low, high = ends(model, codes[:300], colour_code)
    both, either = silhouette(low) & silhouette(high), silhouette(low) | silhouette(high)
    return scores | {
        "colour_code": colour_code,
        "colour_change": colour_change(low, high),
        "colour_iou": float((both.sum((1, 2)) / either.sum((1, 2)).clamp_min(1)).median()),
    }


def light_scores(data, model, files, images, codes):
    angles = np.array([re.search(r"A([+-]\d+)E([+-]\d+)", f.name).groups() for f in files], int)
    codes = codes[:, : model.control_count]
    azimuth_code, azimuth = best_code(codes, angles[:, 0])
    elevation_code, elevation = best_code(codes, angles[:, 1], besides=azimuth_code)
    return {
        "azimuth_code": azimuth_code,
        "azimuth_spearman": azimuth,
        "elevation_code": elevation_code,
        "elevation_spearman": elevation,
    }


SCORES = {
    "faces": face_scores,
    "cells": cell_scores,
    "galaxies": galaxy_scores,
    "cars": car_scores,
    "cats": lambda *_: {},
    "shoes": shoe_scores,
    "lighting": light_scores,
}
