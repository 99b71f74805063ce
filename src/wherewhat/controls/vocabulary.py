"""The names that `name --suggest` can find without labels, each as two opposite phrases."""

from typing import NamedTuple


class Contrast(NamedTuple):
    name: str
    ends: tuple[str, str]
    phrases: tuple[str, str]


def _contrasts(pattern: str, /, **pairs: tuple[str, str]) -> list[Contrast]:
    return [
        Contrast(name.replace("_", "-"), (a, b), (pattern.format(a), pattern.format(b)))
        for name, (a, b) in pairs.items()
    ]


ANY_SUBJECT = _contrasts(
    "a photo with {}",
    brightness=("dark tones", "bright tones"),
    warmth=("blue colours", "red and orange colours"),
    tint=("pink and purple colours", "green colours"),
    background=("a black background", "a white background"),
)

SUBJECTS = {
    "a photo of a person's face": _contrasts(
        "a photo of a person with {}",
        smile=("a serious face", "a big smile"),
        fringe=("a bare forehead", "bangs covering the forehead"),
        glasses=("bare eyes", "glasses"),
        hair_colour=("black hair", "blond hair"),
        hair_length=("short hair", "long hair"),
        beard=("a shaven chin", "a beard"),
        hat=("combed hair", "a hat"),
        lipstick=("pale lips", "red lipstick"),
        eyes=("closed eyes", "wide open eyes"),
    ),
    "a photo of a shoe": _contrasts(
        "a photo of {}",
        shaft=("a low shoe", "a tall boot"),
        heel=("a flat shoe", "a high heel"),
        openness=("a closed shoe", "an open sandal"),
        laces=("a slip-on shoe", "a shoe with laces"),
        sole=("a shoe with a black sole", "a shoe with a white sole"),
    ),
    "a photo of clothing": _contrasts(
        "a photo of clothing with {}",
        sleeves=("no sleeves", "long sleeves"),
        length=("a short cut", "a long cut"),
        pattern=("one plain colour", "a bold pattern"),
    ),
    "a photo of an animal": _contrasts(
        "a photo of an animal with {}",
        fur=("dark fur", "light fur"),
        ears=("hanging ears", "upright ears"),
        mouth=("a closed mouth", "an open mouth"),
    ),
    "a photo of a landscape or a street": _contrasts(
        "a photo of a place {}",
        daylight=("at night", "in daylight"),
        sky=("under grey clouds", "under a blue sky"),
        greenery=("without plants", "full of trees"),
        snow=("in summer", "in snow"),
    ),
    "a picture of an object or a shape": _contrasts(
        "a picture of {}",
        size=("a small object", "a large object"),
        roundness=("a square object", "a round object"),
        height=("a wide, flat object", "a tall, narrow object"),
    ),
}
