"""Who is who in a project."""

from cryloop_platform.io.tables import write_table
from tests.support.audio import noise


def splits(project):
    """Each infant's split, by its id."""
    return {row["infant"]: row["split"] for row in project.infants()["infants"]}


def manifest_of(folder, infants, name="m.csv"):
    """Writes a manifest from file names to an id, or to an id and a split. New files get noise."""
    rows = []
    for file, said in infants.items():
        if not (folder / file).exists():
            noise(folder / file, 0.3)
        rows.append((file, said, "") if isinstance(said, str) else (file, *said))
    write_table(folder / name, ("path", "infant", "split"), rows)
    return folder / name
