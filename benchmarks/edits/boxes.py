"""How often `edit` finds a face, upright or tilted, and how often it warns of other pictures.

python benchmarks/edits/boxes.py DATA MODEL [--split tune] [--count 50]

DATA is as in photo_sets.py. The true box is the model's own crop of the aligned picture. A scene
is one of scikit-learn's sample photographs, three times as wide as the face's picture and twice as
high. A face is found if the boxes have an IoU of 0.7 and the tilts differ by at most 10 degrees.
"""

import argparse
import sys
import time
from pathlib import Path

import numpy as np
import torch
from judge import Faces
from PIL import Image
from sklearn.datasets import load_sample_images

import wherewhat
from wherewhat.editing.fit import POOR_FIT
from wherewhat.editing.frames import frame_of
from wherewhat.editing.locating import overlap
from wherewhat.editing.photo import PhotoEditor

sys.path.append(str(Path(__file__).parents[1]))
from photo_sets import SETS


def background(random, size):
    pixels = load_sample_images().images[random.integers(2)]
    top, left = random.integers(100, size=2)
    return Image.fromarray(pixels[top : top + 320, left : left + 480]).resize(size)


def tilted(face, box, tilt):
    centre = np.reshape(box, (2, 2)).mean(0).tolist()
    return face.convert("RGBA").rotate(-tilt, Image.Resampling.BICUBIC, center=centre)


def in_scene(face, box, tilt, random):
    scene, turned = background(random, (3 * face.width, 2 * face.height)), tilted(face, box, tilt)
    x, y = (int(random.integers(room)) for room in (2 * face.width, face.height))
    scene.paste(turned, (x, y), turned)
    return scene, np.add(box, (x, y, x, y)), tilt


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    for name in ("data", "model"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--split", choices=("test", "tune"), default="test")
    parser.add_argument("--count", type=int, default=50)
    arguments = parser.parse_args()

    editor, random = PhotoEditor(wherewhat.load(arguments.model)), np.random.default_rng(0)
    faces = list(map(Image.open, Faces(arguments.data).some(arguments.split, arguments.count)))
    box, tilts = frame_of(faces[0], editor.to).box, [30, -30] * len(faces)
    pairs = list(zip(faces, tilts, strict=False))
    trials = {
        "as they are": [(face, box, 0) for face in faces],
        "tilted by 30": [(tilted(face, box, t).convert("RGB"), box, t) for face, t in pairs],
        "in a scene": [in_scene(face, box, 0, random) for face in faces],
        "in a scene, tilted by 30": [in_scene(face, box, t, random) for face, t in pairs],
    }
    for title, cases in trials.items():
        started, rows = time.process_time(), []
        for picture, true, tilt in cases:
            photo = editor.open(picture)
            iou = float(overlap(torch.tensor(photo.box), torch.tensor(true)))
            rows.append((iou, abs(photo.frame.tilt - tilt), photo.fit))
        ious, errors, fits = np.array(rows).T
        found = (ious >= 0.7) & (errors <= 10)
        print(
            f"{title}: found {found.mean():.2f}, missed with no warning "
            f"{np.mean(~found & (fits >= POOR_FIT)):.2f}; median IoU {np.median(ious):.2f} and "
            f"error of tilt {np.median(errors):.0f}; "
            f"{(time.process_time() - started) / len(cases):.2f} CPU s each",
            flush=True,
        )
    others = {
        name: SETS[name].spread(arguments.data, arguments.split, 5) for name in ("cars", "shoes")
    }
    others["scenes"] = [background(random, (192, 128)) for _ in range(5)]
    for title, pictures in others.items():
        fits = np.array([editor.open(picture).fit for picture in pictures])
        print(
            f"{title}: warned of {np.mean(fits < POOR_FIT):.2f}; the best fit is {fits.max():.2f}"
        )


if __name__ == "__main__":
    main()
