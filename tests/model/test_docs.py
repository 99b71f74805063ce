import re
from pathlib import Path


def test_the_example_of_a_wrapped_model_runs():
    page = (Path(__file__).parents[2] / "docs" / "own-model.md").read_text()
    names = {}
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], names)
    assert names["length"].active.all()
    assert 0 < names["result"].scores["mig"] < 0.5
