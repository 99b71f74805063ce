import pytest

from tests.editing import toys


@pytest.fixture
def model_file(tmp_path):
    path = tmp_path / "tiny.safetensors"
    toys.untrained().save(path)
    return path


@pytest.fixture
def refused(cli):
    """Run a command that must fail as a user's mistake, and give its message."""

    def run(*arguments):
        outcome = cli(*arguments)
        assert outcome.status == 2 and not outcome.stdout
        assert "Traceback" not in outcome.stderr
        return outcome.stderr

    return run
