"""How often the box that `edit` finds overlaps the true one, and the fit of unlike pictures.

python benchmarks/edit_boxes.py DATA RUN [--split tune] [--count 100]

The model's recipe, which knows where CelebA's faces are, is taken away first. A scene is one of
scikit-learn's sample photographs, three times as wide as the face's picture and twice as high.
"""

import argparse
import time
from pathlib import Path

import numpy as np
import torch
from edit_judge import FACE_BOX, Faces
from photo_sets import SETS
from PIL import Image
from sklearn.datasets import load_sample_images

import wherewhat
from wherewhat.editing.fit import POOR_FIT
from wherewhat.editing.locating import overlap
from wherewhat.editing.photo import PhotoEditor


def background(random, size):
    pixels = load_sample_images().images[random.integers(2)]
    top, left = random.integers(100, size=2)
    return Image.fromarray(pixels[top : top + 320, left : left + 480]).resize(size)


def in_scene(face, random):
    scene = background(random, (3 * face.width, 2 * face.height))
    x, y = (int(random.integers(room)) for room in (2 * face.width, face.height))
    scene.paste(face, (x, y))
    return scene, np.add(FACE_BOX, (x, y, x, y))


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    for name in ("data", "run"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--split", choices=("test", "tune"), default="test")
    parser.add_argument("--count", type=int, default=100)
    arguments = parser.parse_args()

    model, random = wherewhat.load(arguments.run), np.random.default_rng(0)
    model.preprocessing = model.preprocessing.model_copy(update={"recipe": "none"})
    editor = PhotoEditor(model)
    faces = list(map(Image.open, Faces(arguments.data).files(arguments.split)[: arguments.count]))
    trials = {
        "uncropped": [(face, FACE_BOX) for face in faces],
        "in a scene": [in_scene(face, random) for face in faces],
    }
    for title, pairs in trials.items():
        started = time.process_time()
        ious = [overlap(torch.tensor(editor.open(p).box), torch.tensor(true)) for p, true in pairs]
        print(
            f"{title}: IoU 0.7 in {np.mean(np.array(ious) >= 0.7):.2f} (target 0.9), median IoU "
            f"{np.median(ious):.2f}, {(time.process_time() - started) / len(pairs):.2f} CPU s each"
        )
    kinds = {
        "faces": [face.crop(FACE_BOX) for face in faces],
        "shoes": SETS["shoes"].files(arguments.data, arguments.split)[::100],
        "scenes": [background(random, (192, 128)) for _ in range(10)],
    }
    for title, pictures in kinds.items():
        fits = np.array([editor.open(picture).fit for picture in pictures])
        spread = np.quantile(fits, [0, 0.1, 0.5, 0.9, 1]).round(2)
        print(f"{title}: warned of {np.mean(fits < POOR_FIT):.2f}; fit's quantiles {spread}")


if __name__ == "__main__":
    main()
