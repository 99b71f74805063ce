import pytest

from wherewhat.errors import WherewhatError
from wherewhat.sweeps import job, local


@pytest.fixture
def in_process(monkeypatch):
    """Carry out a sweep's runs here, sparing each worker's start. Lists the runs that trained."""
    trained, train = [], job.train

    def noting_train(data, out, *arguments, **options):
        trained.append(out.name)
        return train(data, out, *arguments, **options)

    def run_here(tasks, device, workers):
        for task in tasks:
            task.folder.mkdir(exist_ok=True)
            try:
                job.run_task(task, "cpu")
            except WherewhatError as error:
                yield task, str(error)
            else:
                yield task, None

    monkeypatch.setattr(job, "train", noting_train)
    monkeypatch.setattr(local, "run_locally", run_here)
    return trained
