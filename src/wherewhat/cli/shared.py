"""The arguments and options that several commands have."""

from wherewhat.cli.options import argument, flag, option

DATA = argument("data", "DATA", str, "A folder, a zip, Parquet or array file, or builtin:NAME.")
MODEL = argument("model", "MODEL", str, "A run folder, a model file, or package.module:factory.")
DEVICE = option("--device", str, "auto, cpu, cuda, cuda:N or mps.", "auto")
SEED = option("--seed", int, "Fixes every random choice.", 0, min=0)
FORCE = flag("--force", "Replace what is there.")
DISTANCE = option("--distance", str, "resnet18, pixel or lpips-vgg.", "resnet18")
PREFERRED_DISTANCE = option("--distance", str, "Default: resnet18, or pixel without its weights.")

ROW_OPTIONS = (
    option(
        "--labels-from-path PATTERN",
        str,
        'Labels from paths, as in "{kind}/{id}.jpg". {id} is the table\'s key.',
    ),
    option("--key COLUMN", str, "The table's column that names the pictures."),
    option("--where COLUMN=VALUE", list[str], "Take the pictures with this label. Repeatable."),
    option("--include GLOB", list[str], "Take only files that match. Repeatable."),
    option("--exclude GLOB", list[str], "Leave out files that match. Repeatable."),
)
DATA_OPTIONS = (
    option(
        "--labels FILE",
        list[str],
        "A table of labels: CSV, JSON lines, Parquet, Excel. Repeatable.",
    ),
    option("--factors A,B", str, "Keep only these labels."),
    *ROW_OPTIONS,
)
USE_CHANNELS = option(
    "--use-channels A,B,C", str, "Which one to three of a file's channels, counted from 0."
)
CROP = option(
    "--crop SHARE|L,T,R,B",
    str,
    "Keep the middle share (0.5), a box, or a share around the subject (subject:0.4). "
    "1 keeps the whole picture.",
)
READ_OPTIONS = (
    USE_CHANNELS,
    option("--layout", str, "nhw, nhwc or nchw, where an array's shape leaves it open."),
    option(
        "--value-range LOW,HIGH",
        str,
        "Black and white in arrays, and 16-bit or float pictures. Default: from the set.",
    ),
    flag("--strict", "Stop at an unreadable file instead of skipping it."),
    *DATA_OPTIONS,
)
SCORE_OPTIONS = (
    option("--distance", str, "For tpl and ppl: resnet18, pixel or lpips-vgg.", "resnet18"),
    option(
        "--embedding",
        str,
        "For fd, kd and feature_gap: dinov2-fast, dinov2 or resnet18.",
        "dinov2-fast",
    ),
    option(
        "--protocol",
        str,
        "Sample counts: quick, training, paper, paper-dsprites or paper-celeba.",
        "quick",
    ),
    option("--points", int, "Points on each TPL traversal."),
    option("--draws", int, "TPL traversals of each code."),
    option("--threshold", float, "A code is active above this TPL. Default: relative."),
    option("--samples", int, "Generated pictures for ppl and image quality."),
    SEED,
    *DATA_OPTIONS,
)
