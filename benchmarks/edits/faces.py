"""Edits of whole held-out faces with unsupervised controls, as an independent judge sees them.

python benchmarks/edits/faces.py DATA MODEL WORK [--split tune] [--count 100] [--mediapipe PYTHON]

DATA is as in photo_sets.py, and the judge is in judge.py. For each attribute, the labels of 1,000
training faces say which slider to move, and which way. With --mediapipe, the interpreter that runs
head_angle.py, heads are also turned, by the control that follows the yaw of 200 training faces.
Sheets to look at are left in WORK.
"""

import argparse
import io
import json
import subprocess
from pathlib import Path
from typing import NamedTuple

import numpy as np
from judge import ATTRIBUTES, JUDGE_FACES, Faces, Judge, read
from PIL import Image
from sklearn.metrics import roc_auc_score

import wherewhat
from wherewhat.data.readers.pages import load_pictures
from wherewhat.editing.photo import PhotoEditor

# In standard deviations, chosen on the tuning split. A turn is a shift, and the others are set.
VALUES = {"smile": 2.8, "fringe": 3.5, "blond": 4.5, "glasses": 5.0, "turn": 2.4}
TARGETS = {"smile": 0.85, "fringe": 0.7, "blond": 0.7, "glasses": 0.6}
CHEEKS = (np.s_[:, 124:140, 62:74], np.s_[:, 124:140, 104:116])
CHOOSING, CHOOSING_BY_YAW = np.s_[JUDGE_FACES : JUDGE_FACES + 1000], 200


class Trial(NamedTuple):
    title: str
    files: list[Path]
    code: int
    value: float


def training_controls(model, files, work):
    """They are kept in the work folder, under the model's fingerprint."""
    path = work / f"controls-{model.fingerprint[:12]}-{len(files)}.npy"
    if not path.exists():
        work.mkdir(parents=True, exist_ok=True)
        images = load_pictures(files, model.preprocessing)
        np.save(path, model.accelerated(images[:32]).encode(images)[:, : model.control_count])
    return np.load(path)


def strongest(leanings):
    code = int(np.abs(leanings).argmax())
    return code, float(np.sign(leanings[code]))


def edited(model, trials):
    """For each trial, N×H×W×3 as `edit` writes it to a PNG. Each face is prepared once."""
    editor, results = PhotoEditor(model), {}
    for file in sorted({file for trial in trials for file in trial.files}):
        photo = editor.open(Image.open(file).convert("RGB"))
        for number, trial in enumerate(trials):
            if file in trial.files:
                codes = photo.codes.clone()
                start = codes[trial.code] if trial.title == "turn" else 0
                codes[trial.code] = start + trial.value
                results[number, file] = np.asarray(Image.open(io.BytesIO(photo.file(codes)[0])))
    return [np.stack([results[k, file] for file in trial.files]) for k, trial in enumerate(trials)]


def cheek_change(originals, edits):
    """The largest change of a channel in a cheek's mean colour, averaged over cheeks and faces."""
    gaps = [(edits[part] / 255 - originals[part] / 255).mean((1, 2)) for part in CHEEKS]
    return float(np.abs(gaps).max(2).mean())


def yaws(python, pixels, work):
    np.save(path := work / "heads.npy", pixels)
    script = Path(__file__).with_name("head_angle.py")
    answer = subprocess.run([python, script, path], capture_output=True, check=True)
    return np.array(json.loads(answer.stdout))


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    for name in ("data", "model", "work"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--split", choices=("test", "tune"), default="test")
    parser.add_argument("--count", type=int, default=100)
    parser.add_argument("--scales", type=float, nargs="+", default=[1], help="of every value")
    parser.add_argument("--attributes", nargs="*", choices=ATTRIBUTES, default=list(ATTRIBUTES))
    parser.add_argument("--mediapipe", metavar="PYTHON")
    arguments = parser.parse_args()

    faces, model, work = Faces(arguments.data), wherewhat.load(arguments.model), arguments.work
    judge, choosing = Judge(work, faces), faces.files("train")[CHOOSING]
    controls = training_controls(model, choosing, work)
    trials = []
    for attribute in arguments.attributes:
        labels = faces.labels("train", attribute)[CHOOSING]
        code, sign = strongest([roc_auc_score(labels, values) - 0.5 for values in controls.T])
        files = faces.some(arguments.split, arguments.count, lacking=attribute)
        values = [sign * VALUES[attribute] * scale for scale in arguments.scales]
        trials += [Trial(attribute, files, code, value) for value in values]
    if python := arguments.mediapipe:
        known = yaws(python, read(choosing[:CHOOSING_BY_YAW]), work)
        seen = np.flatnonzero(np.isfinite(known))
        code, rising = strongest(np.corrcoef(known[seen], controls[seen].T)[0, 1:])
        files = faces.some(arguments.split, arguments.count)
        shifts = [way * VALUES["turn"] * scale for scale in arguments.scales for way in (-1, 1)]
        trials += [Trial("turn", files, code, shift) for shift in shifts]
        before = yaws(python, read(files), work)

    for (title, files, code, value), edits in zip(trials, edited(model, trials), strict=True):
        originals = read(files)
        if title == "turn":
            turns = (yaws(python, edits, work) - before)[np.isfinite(before)]
            turns *= rising * np.sign(value)
            result = f"median {np.nanmedian(turns):.1f}°, 15° in {np.mean(turns >= 15):.2f}"
        else:
            shares = [judge.share_positive(title, each) for each in (originals, edits)]
            result = f"positive {shares[0]:.2f} to {shares[1]:.2f} (target {TARGETS[title]})"
        print(
            f"{title}, control {code} at {value:+.1f}: {result}, recognised "
            f"{judge.share_recognised(originals, edits):.2f} (0.95), "
            f"cheeks {cheek_change(originals, edits):.3f}",
            flush=True,
        )
        sheet = np.vstack([np.hstack(row[:10]) for row in (originals, edits)])
        Image.fromarray(sheet).save(work / f"{title}{value:+.1f}.png")


if __name__ == "__main__":
    main()
