"""The report: one HTML file that holds all its pictures and runs no script."""

import numpy as np

from wherewhat.metrics.many_codes import has_many_codes
from wherewhat.metrics.tad import LEAST_AUROC
from wherewhat.protocols import CodeModel, Pictures
from wherewhat.reporting.cards import code_cards
from wherewhat.reporting.examples import some_rows
from wherewhat.reporting.findings import Findings
from wherewhat.visualization import figures, inline, tiles
from wherewhat.visualization.templating import Filters, load_template

_RECONSTRUCTIONS = 16


def render_page(model: CodeModel, data: Pictures | None, findings: Findings) -> str:
    count, seed, many = findings.effort.samples, findings.seed, has_many_codes(model)
    smooth = many or model.photographic

    def uris(some: np.ndarray) -> list[str]:
        return [inline.still_uri(tile, lossy=smooth) for tile in some]

    samples = tiles.sample_tiles(model, count, seed, inline.LARGEST_TILE)
    real, pairs = [], []
    if data is not None:
        # Another seed, so that these are not the pictures that are redrawn.
        rows = some_rows(len(data), count, seed + 1)
        real = uris(tiles.as_tiles(data.images(rows), inline.LARGEST_TILE))
    if shown := findings.held_out or findings.examples:
        first = slice(_RECONSTRUCTIONS)
        drawn = tiles.generate_tiles(model, shown.codes[first], inline.LARGEST_TILE)
        pairs = list(zip(uris(shown.tiles(first)), uris(drawn), strict=True))
    cards = code_cards(model, findings, backdrop=samples.mean(axis=0) / 255)
    filters: Filters = {
        "number": "{:#.3g}".format,
        "percent": "{:.0%}".format,
        "rotation_svg": figures.rotation_svg,
        "history_svg": lambda series: figures.history_svg(*series),
    }
    return load_template(__package__, "page.html", filters).render(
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
        own_order=smooth,
        crisp=not smooth and max(samples.shape[1:3]) <= inline.LARGEST_EXACT_TILE,
        limit=f"{tiles.shown_limit(model):g}",
        least_auroc=LEAST_AUROC,
    )
