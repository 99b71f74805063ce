"""The report: one HTML file that holds all its pictures and runs no script."""

import numpy as np

from wherewhat.protocols import CodeModel, Pictures
from wherewhat.report import figures, inline, tiles
from wherewhat.report.cards import code_cards
from wherewhat.report.findings import Findings
from wherewhat.report.templating import Filters, load_template


def render_page(model: CodeModel, data: Pictures | None, findings: Findings) -> str:
    count, seed = findings.effort.samples, findings.seed
    samples = tiles.sample_tiles(model, count, seed, inline.LARGEST_TILE)
    cards = code_cards(model, findings, backdrop=samples.mean(axis=0) / 255)
    filters: Filters = {
        "number": "{:#.3g}".format,
        "percent": "{:.0%}".format,
        "rotation_svg": figures.rotation_svg,
        "history_svg": lambda series: figures.history_svg(*series),
    }
    return load_template("page.html", filters).render(
        findings=findings,
        cards=cards,
        active=[card for card in cards if card.active],
        dead=[card for card in cards if not card.active],
        generated=[inline.still_uri(tile) for tile in samples],
        real=[] if data is None else _real_uris(data, count, seed),
        crisp=max(samples.shape[1:3]) <= inline.LARGEST_EXACT_TILE,
        limit=f"{tiles.SHOWN_LIMIT:g}",
    )


def _real_uris(data: Pictures, count: int, seed: int) -> list[str]:
    chosen = np.random.default_rng(seed).choice(len(data), min(len(data), count), replace=False)
    real = tiles.as_tiles(data.images(chosen), inline.LARGEST_TILE)
    return [inline.still_uri(tile) for tile in real]
