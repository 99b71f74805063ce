import re
from collections import Counter
from pathlib import Path

import pytest
from tiny import VAES

from wherewhat.registry import method_of
from wherewhat.sweeps.plan import plan_runs, read_sweep

ROOT = Path(__file__).parents[2]


def plan(path, text=None, **changes):
    if text is not None:
        path.write_text(text, encoding="utf-8")
    return plan_runs(read_sweep(path).model_copy(update=changes), path)


def test_the_example_in_the_docs_gives_its_runs(tmp_path):
    page = (ROOT / "docs" / "compare.md").read_text(encoding="utf-8")
    runs = plan(tmp_path / "a.toml", re.search(r"```toml file=sweep.toml\n(.*?)```", page, re.S)[1])
    assert [run.name for run in runs] == [
        f"beta-vae_vae.strength={strength}_seed={seed}" for seed in (1, 2) for strength in (1, 8)
    ]
    config = runs[3].config
    assert (config.method, config.vae.strength, config.seed) == ("beta-vae", 8, 2)
    assert (config.training.minutes, config.output.report) == (2, False)


def test_a_variant_wins_over_the_sweep_and_is_crossed_with_its_grid(tmp_path):
    text = """
        set.training.minutes = 2
        grid = { method = ["gan", "infogan"], loss.p_var = [0.5, 1.0] }
        [[variants]]
        [[variants]]
        name = "short one"
        method = "ps-sc"
        set.training.kimg = 1
    """
    runs = {run.name: run.config.training for run in plan(tmp_path / "a.toml", text)}
    methods, values = ("gan", "infogan", "short-one"), ("0.5", "1")
    assert set(runs) == {f"{m}_loss.p_var={v}_seed=0" for m in methods for v in values}
    assert runs["gan_loss.p_var=1_seed=0"].minutes == 2
    assert runs["short-one_loss.p_var=1_seed=0"].minutes is None


def test_names_are_safe_and_do_not_depend_on_the_order_or_the_other_values(tmp_path):
    def names(grid):
        return {r.name for r in plan(tmp_path / "a.toml", f"[[variants]]\nname='../a/b'\n{grid}")}

    few = names("grid.loss.p_var = [1]\ngrid.vae.widths = [[8, 8]]")
    more = names("grid.vae.widths = [[4, 4], [8, 8]]\ngrid.loss.p_var = [2, 1.0]")
    assert few < more
    assert re.fullmatch(r"a-b-\w{8}_loss.p_var=1_vae.widths=8-8_seed=0", few.pop())


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("seed = [1]", "Did you mean 'seeds'"),
        ("seeds = 3", "seeds is 3: it should be a valid list"),
        ("seeds = []", "at least 1 item"),
        ("seeds = [1, 1]", "Two runs would be called dials_seed=1"),
        ("seeds = [-1]", "seed is -1"),
        ("format_version = 2", "Upgrade wherewhat"),
        ("preset = 'quik'", "Did you mean 'quick'"),
        ("method = 'gan'", "under [set] or [grid]"),
        ("[training]\nkimg = 3", "under [set] or [grid]"),
        ("[variants]\nmethod = 'gan'", "double brackets"),
        ("[[variants]]\nmetod = 'gan'", "Did you mean 'method'"),
        ("[[variants]]\nvae.strength = 2", "under [variants.set] or [variants.grid]"),
        ("[[variants]]\nmethod = 'gan'\nset.method = 'infogan'", "two methods"),
        ("[evaluate]\ndraw = 3", "Did you mean 'draws'"),
        ("[evaluate]\nseeds = [1]", "Move it above the first table"),
        ("[evaluate]\nmetrics = ['migg']", "Did you mean 'mig'"),
        ("[evaluate]\npoints = 1", "points must be"),
        ("[rank]\nmax_fd_ratio = 0.5", "1 or more"),
        ("[grid]\nseed = [1, 2]", "seeds = [0, 1, 2]"),
        ("[grid]\nstrength = [1]", "Did you mean 'vae.strength'"),
        ("[grid]\nloss.p_var = 1", "needs a list"),
        ('set.method = "ps-sc"\ngrid.loss.p_var = [1, -1]', "In the run with loss.p_var = -1"),
        ("[grid]\nmethod = ['gan', 'betavae']", "Did you mean 'beta-vae'"),
        ("[grid]\ndata.resolution = [32, 64]", "differ in data.resolution"),
        ("set.loss.p_var = 1\ngrid.loss.p_var = [2]", "both set and in the grid"),
        (f"seeds = {list(range(200))}\ngrid.loss.p_var = {list(range(1, 201))}", "40,000 runs"),
        ("seeds = [1", "not valid TOML"),
        ("", "names no data"),
        ("data = 'nowhere'", "There is no file or folder"),
    ],
    ids=lambda value: value[:30],
)
def test_a_mistake_is_named_before_any_work(text, message, tmp_path, cli):
    (tmp_path / "a.toml").write_text(text)
    outcome = cli("sweep", tmp_path / "a.toml", "--out", tmp_path / "out")
    assert outcome.status == 2
    assert message in outcome.stderr
    assert outcome.stderr.count("\n") == 1
    assert not (tmp_path / "out").exists()


def test_the_selection_studies_cover_every_vae():
    paper = ROOT / "studies" / "selection-paper.toml"
    assert len(set(read_sweep(paper).seeds)) == 50
    assert Counter(r.variant for r in plan(paper, seeds=[1])) == dict.fromkeys(VAES, 6)
    cpu, mixed = (plan(ROOT / "studies" / f"selection-{name}.toml") for name in ("cpu", "mixed"))
    assert Counter(run.variant for run in cpu) == dict.fromkeys(VAES, 8)
    assert (len(mixed), {run.variant for run in mixed}) == (16, {*VAES, "barely-trained"})


def rectangles(run):
    return set(
        re.findall(r"SC-(\d+)", " ".join(method_of(run.config).architecture(run.config).layers))
    )


def test_the_study_on_faces_builds_the_networks_it_names():
    runs = plan(ROOT / "studies" / "faces-cpu.toml")
    assert Counter((run.variant, run.config.method, *rectangles(run)) for run in runs) == {
        ("InfoGAN", "infogan"): 3,
        ("PS", "ps-sc"): 3,
        ("SC+InfoGAN", "infogan", "3"): 3,
        **{("PS-SC", "ps-sc", count): 3 for count in "136"},
    }


def test_the_papers_gan_studies_build_the_networks_they_name():
    runs = plan(ROOT / "studies" / "ablation-paper.toml")
    assert len(runs) == 15
    assert {run.variant: (run.config.method, bool(rectangles(run))) for run in runs} == {
        "GAN": ("gan", False),
        "InfoGAN": ("infogan", False),
        "PS": ("ps-sc", False),
        "SC+InfoGAN": ("infogan", True),
        "PS-SC": ("ps-sc", True),
    }
    runs = plan(ROOT / "studies" / "rectangles-paper.toml", seeds=[1])
    assert [rectangles(run) for run in runs] == [{count} for count in "13469"]
