"""The report: one HTML file that holds all its pictures and runs no script."""

import numpy as np

from wherewhat.metrics.many_codes import has_many_codes
from wherewhat.metrics.tad import LEAST_AUROC
from wherewhat.protocols import CodeModel, Pictures
from wherewhat.reporting import figures, inline, tiles
from wherewhat.reporting.cards import code_cards
from wherewhat.reporting.examples import Examples
from wherewhat.reporting.findings import Findings
from wherewhat.reporting.templating import Filters, load_template

_RECONSTRUCTIONS = 16


def render_page(model: CodeModel, data: Pictures | None, findings: Findings) -> str:
    count, seed, many = findings.effort.samples, findings.seed, has_many_codes(model)

    def uris(some: np.ndarray) -> list[str]:
        return [inline.still_uri(tile, lossy=many) for tile in some]

    samples = tiles.sample_tiles(model, count, seed, inline.LARGEST_TILE)
    real, pairs, examples = [], [], None
    if data is not None:
        real = uris(tiles.as_tiles(data.images(_some(len(data), count, seed)), inline.LARGEST_TILE))
    if data is not None and model.can_encode:
        pool = np.arange(len(data)) if findings.held_out is None else findings.held_out
        # Another seed, so that these are not the pictures shown beside the samples.
        shown = Examples.of(model, data, pool[_some(len(pool), _RECONSTRUCTIONS, seed + 1)])
        drawn = tiles.generate_tiles(model, shown.codes, inline.LARGEST_TILE)
        pairs = list(zip(uris(shown.tiles(slice(None))), uris(drawn), strict=True))
        if many:
            examples = Examples.of(model, data, _some(len(data), findings.effort.real_rows, seed))
    cards = code_cards(model, findings, examples, backdrop=samples.mean(axis=0) / 255)
    filters: Filters = {
        "number": "{:#.3g}".format,
        "percent": "{:.0%}".format,
        "rotation_svg": figures.rotation_svg,
        "history_svg": lambda series: figures.history_svg(*series),
    }
    return load_template("page.html", filters).render(
        findings=findings,
        many=many,
        cards=cards,
        active=[card for card in cards if card.active],
        leading=[card for card in cards if card.active and card.animation],
        further=[card for card in cards if card.active and not card.animation],
        dead=[card for card in cards if not card.active],
        generated=uris(samples),
        real=real,
        pairs=pairs,
        searched=len(examples.rows) if examples else 0,
        crisp=not many and max(samples.shape[1:3]) <= inline.LARGEST_EXACT_TILE,
        limit=f"{tiles.shown_limit(model):g}",
        least_auroc=LEAST_AUROC,
    )


def _some(total: int, count: int, seed: int) -> np.ndarray:
    return np.random.default_rng(seed).choice(total, min(total, count), replace=False)
