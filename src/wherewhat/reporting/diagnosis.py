"""What went wrong in training, in plain words, with the method's remedy. No labels are used."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from scipy.spatial.distance import squareform
from torch import Tensor
from torch.nn import functional

from wherewhat.data.dataset import Dataset
from wherewhat.methods.base import Problem, Remedy
from wherewhat.metrics.batches import batch_size_of, measuring, slices
from wherewhat.metrics.change_map import VISIBLE_CHANGE, pixel_changes
from wherewhat.metrics.many_codes import ENDS_OVER_RESAMPLING, MOST_SHOWN_ALIKE, has_many_codes
from wherewhat.protocols import CodeModel
from wherewhat.registry import method_of
from wherewhat.reporting.run import Run
from wherewhat.visualization.examples import random_rows

_THUMBNAIL_SIDE = 32
_FEWEST_FOR_STATISTICS = 16

LEAST_SPREAD = 0.25
LEAST_SPACING = 0.05
LEAST_EXPLAINED = 0.7
LEAST_EXPLAINED_OF_PHOTOGRAPHS = 0.85
READABLE = 0.5
# The samples' fine detail, as a multiple of real pictures'.
NOISY = 1.5
MOST_LISTED = 12
# Before this, codes that are dead may only be late.
SETTLED_KIMG = 100


@dataclass(frozen=True)
class Symptoms:
    peak_change: np.ndarray
    """By code: how far resampling it moves the pixel that moves most, averaged over pictures.

    Among many codes it is scaled up to a move from end to end.
    """
    read_back: np.ndarray | None
    """By code: the squared correlation of c and Q(G(c)). None without an encoder."""
    spread: float | None
    """The mean squared distance between generated pictures, over that between real ones."""
    spacing: float | None
    """The same for the median distance to the nearest other picture: low for a few tight modes."""


def measure_symptoms(
    model: CodeModel, pictures: Dataset | None, draws: int, seed: int = 0, code_draws: int = 32
) -> Symptoms:
    """From `draws` pictures, in at most `code_draws` of which each code is resampled."""
    changes = pixel_changes(model, range(model.control_count), min(draws, code_draws), seed)
    peaks = torch.cat([squared.amax((2, 3)).sqrt() for _, squared in changes]).mean(0).numpy()
    if has_many_codes(model):
        peaks *= ENDS_OVER_RESAMPLING
    if draws < _FEWEST_FOR_STATISTICS:
        return Symptoms(peaks, None, None, None)

    codes = model.prior_codes(draws, seed)
    batch = batch_size_of(model)
    generated, read = [], []
    with measuring():
        for part in slices(draws, batch):
            images = model.generate(codes[part])
            generated.append(_thumbnails(images))
            if model.can_encode:
                read.append(model.encode(images))
    read_back = _squared_correlations(codes, torch.cat(read))[: len(peaks)] if read else None
    if pictures is None or len(pictures) < 2:
        return Symptoms(peaks, read_back, None, None)

    # As many of each kind, since neighbours come nearer as a set grows.
    count = min(draws, len(pictures))
    chosen = random_rows(len(pictures), count, seed)
    real = torch.cat([_thumbnails(pictures.images(chosen[part])) for part in slices(count, batch)])
    spread, spacing = (
        ours / theirs if theirs > 0 else None
        for ours, theirs in zip(_gaps(torch.cat(generated)[:count]), _gaps(real), strict=True)
    )
    return Symptoms(peaks, read_back, spread, spacing)


def _thumbnails(images: Tensor) -> Tensor:
    return functional.adaptive_avg_pool2d(images, min(_THUMBNAIL_SIDE, *images.shape[2:]))


def _gaps(images: Tensor) -> tuple[float, float]:
    """The mean squared pixel distance over all pairs, and its median to the nearest picture."""
    pairs = functional.pdist(images.flatten(1)).square() / images[0].numel()
    matrix = torch.from_numpy(squareform(pairs.numpy())).fill_diagonal_(torch.inf)
    return float(pairs.mean()), float(matrix.amin(1).median())


def _squared_correlations(a: Tensor, b: Tensor) -> np.ndarray:
    a, b = (x.double() - x.double().mean(0) for x in (a, b))
    products = (a.square().sum(0) * b.square().sum(0)).clamp_min(1e-30)
    return ((a * b).sum(0).square() / products).numpy()


@dataclass(frozen=True)
class Diagnosis:
    problems: Sequence[Problem]
    """Causes come before their effects: a memorising discriminator can bring on all the rest."""
    remarks: Sequence[Problem]
    """Worth knowing, and no reason to train again."""


def diagnose_controls(run: Run, explained: float | None, sharpness: float | None) -> Diagnosis:
    """For a model with fixed controls. `diagnose_codes` explains the arguments."""
    problems = [*_in_training(run), *_rough(explained, False, run), *_noisy(sharpness, run)]
    return Diagnosis(problems, [])


def diagnose_codes(
    symptoms: Symptoms,
    live: np.ndarray,
    run: Run,
    explained: float | None = None,
    has_photographs: bool = False,
    sharpness: float | None = None,
) -> Diagnosis:
    """For a model whose codes are whatever training made of them.

    explained: the share of the real pictures' pixel variance that reconstructions explain.
    sharpness: the samples' fine detail, as a multiple of real pictures'.
    """
    invisible = symptoms.peak_change < VISIBLE_CHANGE
    hidden = np.zeros_like(live)
    # An autoencoder with many codes reads even its faintest back, and hides nothing by that.
    if symptoms.read_back is not None and (len(live) <= MOST_SHOWN_ALIKE or run.advice("hidden")):
        hidden = invisible & (symptoms.read_back > READABLE)
    dead = (invisible | ~live) & ~hidden
    working = ~(dead | hidden)
    problems: list[Problem] = []
    remarks: list[Problem] = []

    remedy = run.advice("photographs") if has_photographs else None
    if remedy and explained is not None and explained < LEAST_EXPLAINED_OF_PHOTOGRAPHS:
        title = "Its method is made for simple shapes, not for photographs"
        seen = f"Its reconstructions explain {explained:.0%} of these pictures' pixel variance."
        problems.append(Problem(title, seen, remedy))
    problems += _in_training(run)
    problems += _collapsed(symptoms, run)
    if working.any():
        problems += _rough(explained, bool(dead.any()), run)
    else:
        title = "No code visibly changes the picture"
        problems.append(Problem(title, "There is nothing to control yet.", _remedy(run, True)))
    if hidden.any():
        seen = "The encoder reads the value back from a pattern too faint to see"
        remedy = run.advice("hidden")
        concealed = Problem(f"{_named(hidden)} hidden", f"{seen}, so it is no control.", remedy)
        (problems if remedy else remarks).append(concealed)
    problems += _unreadable(symptoms, working, run)
    problems += _noisy(sharpness, run)
    if dead.any() and working.any():
        seen = f"The picture hardly changes with {dead.sum()} of the {len(live)}."
        remarks.append(Problem(f"{_named(dead)} dead", f"{seen} Spare codes do no harm."))
    return Diagnosis(problems, remarks)


def _in_training(run: Run) -> list[Problem]:
    """That the run is unfinished, and whatever its method sees in its settings and its log."""
    if run.config is None:
        return []
    problems = method_of(run.config).problems(run.config, run.history, run.picture_count)
    planned = run.config.training.kimg
    # With patience, a run may end early by design.
    if run.kimg is None or run.config.evaluation.patience:
        return problems
    if run.has_time_left:
        seen = f"This model was saved at {run.kimg:g} kimg, before the run's time was up."
    elif planned is not None and round(run.kimg * 1000) < round(planned * 1000):
        seen = f"This model was saved at {run.kimg:g} of {planned:g} kimg."
    else:
        return problems
    seen += " A kimg is a thousand pictures seen."
    remedy = Remedy("If the run was interrupted, go on with it.", ("--resume",))
    return [Problem("Training has not reached its end", seen, remedy), *problems]


def _collapsed(symptoms: Symptoms, run: Run) -> Iterator[Problem]:
    if symptoms.spread is not None and symptoms.spread < LEAST_SPREAD:
        seen = f"They vary {symptoms.spread:.0%} as much as the real pictures."
    elif symptoms.spacing is not None and symptoms.spacing < LEAST_SPACING:
        seen = "They repeat a few pictures: most have a near copy among the others."
    else:
        return
    yield Problem("The generated pictures are too alike", seen, run.advice("collapsed"))


def _rough(explained: float | None, has_dead: bool, run: Run) -> Iterator[Problem]:
    if explained is not None and explained < LEAST_EXPLAINED:
        seen = f"The reconstructions explain {explained:.0%} of their pixel variance."
        remedy = _remedy(run, has_dead)
        if (run.kimg or 0) >= SETTLED_KIMG and run.picture_count is None:
            seen = f"{seen} The model was trained on other pictures than these."
            remedy = None
        yield Problem("Real pictures are reconstructed poorly", seen, remedy)


def _unreadable(symptoms: Symptoms, working: np.ndarray, run: Run) -> Iterator[Problem]:
    """Good reconstructions do not show that the decoder works away from real pictures' codes."""
    if symptoms.read_back is None or not working.any():
        return
    if (share := np.median(symptoms.read_back[working])) < READABLE:
        seen = f"The encoder reads a typical code back from them with an R² of only {share:.2f}."
        yield Problem("The samples do not show their codes", seen, run.advice("rough"))


def _noisy(sharpness: float | None, run: Run) -> Iterator[Problem]:
    if sharpness is not None and sharpness > NOISY:
        seen = f"They have {sharpness:.1f} times the fine detail of real pictures."
        yield Problem("The samples have noise or false texture", seen, run.advice("rough"))


def _remedy(run: Run, has_dead: bool) -> Remedy | None:
    """That for dead codes, once they have had their time, and else that for rough pictures."""
    revival = run.advice("dead") if has_dead and (run.kimg or 0) >= SETTLED_KIMG else None
    return revival or run.advice("rough")


def _named(chosen: np.ndarray) -> str:
    codes = np.flatnonzero(chosen)
    if len(codes) > MOST_LISTED:
        return f"{len(codes)} codes are"
    *others, last = map(str, codes)
    return f"Codes {', '.join(others)} and {last} are" if others else f"Code {last} is"
