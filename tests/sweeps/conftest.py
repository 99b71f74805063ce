import pytest

from wherewhat.errors import WherewhatError
from wherewhat.sweeps import local
from wherewhat.sweeps import task as sweep_task


@pytest.fixture
def in_process(monkeypatch):
    """Carry out a sweep's runs here, sparing each worker's start. Lists the runs that trained."""
    trained, train = [], sweep_task.train

    def noting_train(data, out, *arguments, **options):
        trained.append(out.name)
        return train(data, out, *arguments, **options)

    def run_here(tasks, device, workers):
        for task in tasks:
            task.folder.mkdir(exist_ok=True)
            try:
                sweep_task.run_task(task, "cpu")
            except WherewhatError as error:
                yield task, str(error)
            else:
                yield task, None

    monkeypatch.setattr(sweep_task, "train", noting_train)
    monkeypatch.setattr(local, "run_locally", run_here)
    return trained
