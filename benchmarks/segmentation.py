"""Cry units on unseen infants, beside the energy rule. Prints the table of docs/researchers.md.

python benchmarks/segmentation.py
"""

import tempfile
from pathlib import Path

from cryloop import Project
from cryloop_platform.ingest.sources import read_source
from cryloop_platform.io.tables import write_table
from shared import data, print_table

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        rows = [(str(row.path), row.infant) for row in read_source(data() / "cries/reasons.csv")[0]]
        write_table(Path(folder, "cries.csv"), ("path", "infant"), rows)
        project = Project.init(folder, ["cry"], "region", overrides=["wandb.mode=disabled"])
        project.ingest(Path(folder, "cries.csv"), annotations=data() / "cries/regions")
        score = project.train()["score"]
    cells = {
        name: [
            "{:.3f} ({:.3f} to {:.3f})".format(s[f"{unit}_f1"], *s[f"{unit}_interval"])
            for unit in ("frame", "event")
        ]
        for name, s in score["segments"].items()
    }
    print_table(
        [f"On {score['infants']['cry']} test infants", "Frame F1 (95% over infants)", "Event F1"],
        ([name.replace("_", " "), *row] for name, row in cells.items()),
    )
