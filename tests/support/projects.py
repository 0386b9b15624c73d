"""Manifests to put into a project, and what comes back out."""

from cryloop_platform.io import tables


def exported(project):
    project.export_labels(out := project.folder / "labels.csv")
    rows = [row.cells for row in tables.read_table(out, "path")]
    return [
        (
            row["path"].rpartition("/")[2],
            row["infant"],
            row["label"],
            float(row["start"]),
            float(row["end"]),
        )
        for row in rows
    ]


def training_rows(project):
    labelled = project.labelled()
    return labelled[~labelled.corpus.is_test]


def write_manifest(path, rows, header="path,infant,label"):
    path.write_text("\n".join([header, *(",".join(map(str, row)) for row in rows)]) + "\n")
    return path


def everything(project):
    """All that a project stores and cannot rebuild."""
    store = project.store
    return (
        store.answers.all(),
        store.tasks.all(),
        store.rounds.all(),
        store.labels.current(),
        store.infants.all(),
    )
