"""The faces that edits are measured on, and a judge that shares nothing with the product.

The judge is DINOv2-small at 112 px: its class token, and the means of the upper and the lower half
of its other tokens. Each attribute has a balanced logistic regression on 1,500 training faces.
"""

import csv
import hashlib
import io
import zipfile
from functools import cache, cached_property

import numpy as np
import torch
from photo_sets import SETS
from PIL import Image
from torch.nn import functional

ATTRIBUTES = {"smile": "Smiling", "fringe": "Bangs", "blond": "Blond_Hair", "glasses": "Eyeglasses"}
FACE_BOX = (25, 57, 153, 185)
JUDGE_FACES = 1500


class Faces:
    def __init__(self, data):
        self.files = cache(lambda split: self._shuffled(SETS["faces"].files(data, split)))
        with zipfile.ZipFile(data / "list_attr_celeba01.csv.zip") as archive:
            header, *rows = csv.reader(io.TextIOWrapper(archive.open("list_attr_celeba01.csv")))
        columns = {name: header.index(title) for name, title in ATTRIBUTES.items()}
        self._having = {n: {row[0] for row in rows if row[k] == "1"} for n, k in columns.items()}

    def has(self, file, attribute):
        return file.name.partition("_")[2] in self._having[attribute]

    def some(self, split, attribute, having, count, skip=0):
        """No two of one person, whose pictures the judge might take for each other."""
        files = [file for file in self.files(split)[skip:] if self.has(file, attribute) == having]
        first = {}
        for file in files:
            first.setdefault(file.name.partition("_")[0], file)
        return list(first.values())[:count]

    @staticmethod
    def _shuffled(files):
        return [files[row] for row in np.random.default_rng(0).permutation(len(files))]


def cropped(files):
    """N×128×128×3."""
    return np.stack([Image.open(file).convert("RGB").crop(FACE_BOX) for file in files])


class Judge:
    def __init__(self, faces, work):
        self._faces, self._work = faces, work
        self._classifier = cache(self._trained)

    def features(self, pixels):
        """Kept in the work folder, under a hash of the pixels."""
        path = self._work / f"judge-{hashlib.sha256(pixels.tobytes()).hexdigest()[:16]}.npy"
        if not path.exists():
            self._work.mkdir(parents=True, exist_ok=True)
            np.save(path, torch.cat([self._seen(some) for some in torch.tensor(pixels).split(25)]))
        return np.load(path)

    def share_positive(self, attribute, pixels):
        return float(self._classifier(attribute).predict(self.features(pixels)).mean())

    def share_recognised(self, originals, edits):
        """Of the edits, those whose nearest original is their own."""
        before, after = (torch.tensor(self.features(each)) for each in (originals, edits))
        return float(
            (torch.cdist(after, before).argmin(1) == torch.arange(len(after))).float().mean()
        )

    def _trained(self, attribute):
        from sklearn.linear_model import LogisticRegression

        files = self._faces.files("train")[:JUDGE_FACES]
        labels = [self._faces.has(file, attribute) for file in files]
        classifier = LogisticRegression(C=0.03, class_weight="balanced", max_iter=1000)
        return classifier.fit(self._training_features, labels)

    @cached_property
    def _training_features(self):
        return self.features(cropped(self._faces.files("train")[:JUDGE_FACES]))

    @cached_property
    def _network(self):
        from transformers import Dinov2Model

        return Dinov2Model.from_pretrained("facebook/dinov2-small").eval()

    @torch.no_grad()
    def _seen(self, pixels):
        images = functional.interpolate(
            pixels.movedim(-1, 1) / 255, 112, mode="bicubic", antialias=True
        )
        mean, spread = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]
        tokens = self._network(pixel_values=(images - mean) / spread).last_hidden_state
        return torch.cat([tokens[:, 0], *(half.mean(1) for half in tokens[:, 1:].chunk(2, 1))], 1)
