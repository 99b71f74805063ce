"""The named protocols: how many samples each metric takes."""

from dataclasses import dataclass, replace

TPL_TOLERANCE = 0.002


@dataclass(frozen=True)
class Sizes:
    """The defaults are the published sizes. A count of rows is an upper limit; None is all."""

    tpl_points: int = 50
    tpl_draws: int = 500
    tpl_threshold: float | None = None
    tpl_tolerance: float = 0.0
    """The relative error that walking only a sample of TPL's steps may add; 0 walks them all."""
    locality_draws: int = 256
    ppl_samples: int = 50_000
    quality_images: int = 50_000
    """Generated pictures, and at most as many real ones, for fd, kd, fid, kid and is."""
    fast_images: int = 50_000
    """A further limit on those, for the embedding dinov2-fast."""
    kernel_subsets: int = 100
    labelled_rows: int | None = None
    """The labelled pictures that the supervised scores draw from."""
    information_rows: int | None = 10_000
    classifier_rows: int | None = 15_000
    """Two thirds train, one third tests."""
    dci_rows: int | None = 15_000
    votes: int = 15_000


_PAPER = Sizes()
_QUICK = Sizes(
    tpl_draws=10,
    tpl_tolerance=TPL_TOLERANCE,
    ppl_samples=2_000,
    quality_images=5_000,
    fast_images=2_000,
    kernel_subsets=10,
    labelled_rows=50_000,
    dci_rows=3_000,
)

PROTOCOLS = {
    "quick": _QUICK,
    "training": replace(
        _QUICK,
        dci_rows=1_500,
        tpl_points=25,
        ppl_samples=500,
        quality_images=1_000,
        labelled_rows=10_000,
    ),
    "paper": _PAPER,
    "paper-dsprites": replace(_PAPER, tpl_threshold=0.01),
    "paper-celeba": replace(_PAPER, tpl_points=49, tpl_draws=300, tpl_threshold=0.3),
}

EVERY_ROW = Sizes(information_rows=None, classifier_rows=None, dci_rows=None)
