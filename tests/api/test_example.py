"""The Jupyter example, run from top to bottom in a real kernel."""

import os
from pathlib import Path

import nbformat
from nbclient import NotebookClient

NOTEBOOK = Path(__file__).parents[2] / "examples" / "own-network.ipynb"
CHECKS = """
assert head.to_frame()["pseudo_labels"].iloc[-1] > 100
assert head["score"]["balanced_accuracy"] > 0.7 and mine["score"]["balanced_accuracy"] > 0.5
assert mine["settings"]["model"]["network"] == "__main__:SmallCnn"
assert comparison["interval"][0] <= comparison["difference"] <= comparison["interval"][1]
assert len(guesses) == 5
alone = own.compare("mine", "mine:0")["second"]["score"]
assert alone["balanced_accuracy"] == mine["generations"][0]["score"]["balanced_accuracy"]
"""


def test_the_notebook_runs(real_weights, tmp_path):
    notebook = nbformat.read(NOTEBOOK, as_version=4)
    notebook.cells.append(nbformat.v4.new_code_cell(CHECKS))
    client = NotebookClient(notebook, timeout=900, resources={"metadata": {"path": tmp_path}})
    client.execute(env=os.environ | {"IPYTHONDIR": str(tmp_path), "TMPDIR": str(tmp_path)})
    shown = [
        output.get("data", {}) for cell in notebook.cells for output in cell.get("outputs", [])
    ]
    assert sum("<table" in data.get("text/html", "") for data in shown) >= 5
