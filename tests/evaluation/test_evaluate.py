import json

import numpy as np
import pytest
import torch
from metrics.toys import blobs, dinov2_or_skip, draw_blobs, read_blobs, write_blob_data
from sweeps.toys import TINY

import wherewhat
from wherewhat.errors import DataError, MissingDependencyError, ModelError, SettingsError
from wherewhat.evaluation.results import stored_evaluations
from wherewhat.features import dinov2
from wherewhat.features.weights import WeightFile

SMALL = {"distance": "pixel", "draws": 2, "samples": 50}


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return write_blob_data(tmp_path_factory.mktemp("blobs") / "blobs.npz")


def in_run_folder(folder):
    model = blobs()
    model.run_folder, model.fingerprint = folder, "abc"
    return model


def test_every_metric_that_applies_runs_and_ignores_the_batch_size(data, tmp_path, monkeypatch):
    dinov2_or_skip()
    result = wherewhat.evaluate(blobs(), data, **SMALL)
    assert list(result.metrics) == [
        *("tpl", "ppl", "fd", "kd", "mig", "factor_vae", "beta_vae"),
        *("dci", "dci_fast", "sap", "modularity"),
    ]
    assert list(result.skipped) == ["locality"]
    assert (result.scores["active_codes"], result.scores["factor_vae"]) == (3, 1)
    assert result.path is None

    monkeypatch.setenv("WHEREWHAT_CACHE", str(tmp_path))
    scores = wherewhat.evaluate(blobs(), data, "tpl,ppl,fd,kd,mig", batch_size=7, **SMALL).scores
    assert scores == pytest.approx({name: result.scores[name] for name in scores}, rel=1e-3)


def test_image_quality_tells_a_right_generator_from_a_wrong_one():
    dinov2_or_skip()
    real = draw_blobs(torch.randn(100, 3, generator=torch.Generator().manual_seed(9)))
    stuck = wherewhat.wrap(lambda codes: draw_blobs(codes * 0.1), latent_dim=3)
    right, wrong = (
        wherewhat.evaluate(model, real, "fd,kd", samples=100).scores for model in (blobs(), stuck)
    )
    assert wrong["fd"] > 2 * right["fd"]
    assert wrong["kd"] > 5 * abs(right["kd"])


def test_a_model_scores_as_its_codes_do_and_each_picture_is_encoded_once(data):
    seen = []
    model = wherewhat.wrap(encode=lambda x: seen.append(len(x)) or read_blobs(x), latent_dim=3)
    pictures, metrics = wherewhat.open_dataset(data), "mig,factor_vae,beta_vae,sap"
    scores = wherewhat.evaluate(model, pictures, metrics).scores
    assert seen == [240, 2]  # The last two check that the encoder is deterministic.
    codes = wherewhat.encode(model, pictures)
    assert scores == wherewhat.score_codes(codes, pictures.factors, metrics).scores


def test_data_is_brought_to_a_wrapped_models_size(data):
    model = wherewhat.wrap(encode=lambda x: x.flatten(1), latent_dim=48, resolution=4, channels=3)
    assert wherewhat.evaluate(model, data, "mig").data["resolution"] == 4


def test_data_shows_that_a_wrapped_model_has_collapsed(data, caplog):
    faint = wherewhat.wrap(lambda codes: draw_blobs(codes * 1e-3), latent_dim=3)
    assert wherewhat.evaluate(faint, data, "tpl", **SMALL).scores["active_codes"] == 0
    assert "collapsed" in caplog.text


def test_locality_of_a_masked_model():
    left = (torch.arange(8) < 2).float().expand(1, 1, 8, 8)
    model = wherewhat.wrap(lambda c: c.sigmoid().view(-1, 1, 1, 1) * left, latent_dim=1)
    model.has_mask, model.masks = torch.tensor([True]), lambda c: left.expand(len(c), -1, -1, -1)
    scores = wherewhat.evaluate(model, None, "locality", **SMALL).scores
    assert scores == pytest.approx({"locality": 1, "locality_area": 0.25})


def test_what_is_missing_is_named(data):
    generator = wherewhat.wrap(generate=draw_blobs, latent_dim=3)
    encoder = wherewhat.wrap(encode=read_blobs, latent_dim=3)
    unlabelled, few = draw_blobs(torch.zeros(20, 3)), wherewhat.open_dataset(data).subset(range(5))
    for model, source, metric, error, message in [
        (generator, data, "mig", ModelError, "mig needs an encoder"),
        (generator, None, "fd", DataError, "fd needs real pictures.*--data"),
        (generator, unlabelled[:1], "kd", DataError, "at least 2"),
        (generator, None, "locality", ModelError, "masks"),
        (encoder, data, "ppl", ModelError, "ppl needs a generator"),
        (encoder, unlabelled, "sap", DataError, "this data has none"),
        (encoder, few, "mig", DataError, "at least 10 rows"),
        (encoder, None, None, DataError, "No metric applies.*--data"),
        (generator, None, "tlp", SettingsError, "Did you mean 'tpl'"),
    ]:
        with pytest.raises(error, match=message):
            wherewhat.evaluate(model, source, metric, **SMALL)


def test_a_missing_network_stops_before_any_work_and_is_not_replaced(data, tmp_path, monkeypatch):
    monkeypatch.setattr(WeightFile, "_local", lambda _: None)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    with pytest.raises(MissingDependencyError, match="dinov2"):
        wherewhat.evaluate(in_run_folder(tmp_path), data, "tpl,fd", **SMALL)
    assert not stored_evaluations(tmp_path)


def test_results_are_stored_side_by_side_with_their_settings(data, tmp_path, caplog):
    model = in_run_folder(tmp_path)
    results = [wherewhat.evaluate(model, data, "tpl,mig", seed=seed, **SMALL) for seed in (0, 0, 1)]
    (tmp_path / "evaluations" / "cut.json").write_text('{"format_version": 1, "metr')
    (tmp_path / "evaluations" / "new.json").write_text('{"format_version": 99}')
    assert stored_evaluations(tmp_path) == results
    assert "cut.json: it is damaged" in caplog.text and "new.json: a newer" in caplog.text
    assert results[0].scores == results[1].scores != results[2].scores

    stored = json.loads(results[0].path.read_text())
    assert stored["scores"] == results[0].scores
    assert (stored["model"]["fingerprint"], stored["versions"]["numpy"]) == ("abc", np.__version__)
    assert stored["metrics"]["mig"]["settings"]["data"] == wherewhat.open_dataset(data).fingerprint
    assert stored["metrics"]["tpl"]["settings"].items() >= {"points": 50, "draws": 2}.items()


def test_a_result_that_cannot_be_stored_is_still_returned(tmp_path, caplog):
    (tmp_path / "evaluations").touch()
    result = wherewhat.evaluate(in_run_folder(tmp_path), None, "tpl", **SMALL)
    assert result.scores["tpl"] > 0 and result.path is None
    assert "not stored" in caplog.text


def test_the_command_measures_a_factorys_model(cli):
    arguments = ("evaluate", "metrics.toys:blobs", "--distance", "pixel", "--samples", 20)
    scores = json.loads(cli(*arguments, "--json").stdout)["scores"]
    assert scores["tpl"] == wherewhat.tpl(blobs(), "pixel").total
    table = cli(*arguments)
    assert f"{scores['ppl']:.4g}" in table.stdout
    assert "Skipped fd, kd: each needs real pictures" in table.stderr
    refused = cli(*arguments, "--metrics", "mig")
    assert (refused.status, refused.stdout, refused.stderr.count("\n")) == (2, "", 1)


def test_fd_reads_a_network_that_training_does_not(data):
    dinov2_or_skip()
    result = wherewhat.evaluate(blobs(), data, "fd", samples=10)
    assert result.metrics["fd"].settings["embedding"] == "dinov2-fast"
    assert result.metrics["fd"].settings["embedding_weights"] == dinov2.WEIGHTS.sha256_start


def test_a_resumed_run_compares_only_one_kind_of_fd(tmp_path):
    settings = TINY | {"output.report": False, "evaluation.distance": "pixel"}
    settings |= {"evaluation.every_kimg": 9, "evaluation.metrics": ["mig"]}
    source, run = write_blob_data(tmp_path / "blobs.npz"), tmp_path / "run"
    wherewhat.train(source, run, "quick", set=settings | {"evaluation.embedding": "resnet18"})
    resumed = wherewhat.train(source, run, "quick", set=settings, resume=True, kimg=0.32)
    assert resumed.provenance.config["evaluation"]["embedding"] == "resnet18"
    with pytest.raises(SettingsError, match=r"evaluation\.embedding = 'resnet18'"):
        wherewhat.train(source, run, set={"evaluation.embedding": "dinov2"}, resume=True)
