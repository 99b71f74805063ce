import os

import pytest

from wherewhat.cli.main import share_a_busy_machine


@pytest.mark.parametrize(
    ("load", "given", "policy"),
    [
        ("1.98 1.50 0.90 1/86 3512", None, None),
        ("0.05 0.01 0.00 2/86 3512", None, "PASSIVE"),
        ("0.05 0.01 0.00 2/86 3512", "ACTIVE", "ACTIVE"),
        (None, None, None),
    ],
)
def test_threads_sleep_only_beside_other_work(tmp_path, monkeypatch, load, given, policy):
    with monkeypatch.context() as patch:
        patch.setattr(os, "environ", environment := {"OMP_WAIT_POLICY": given} if given else {})
        if load:
            (tmp_path / "loadavg").write_text(load)
        share_a_busy_machine(tmp_path / "loadavg")
    assert environment.get("OMP_WAIT_POLICY") == policy
