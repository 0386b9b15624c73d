"""Searching a folder for what is left of an infant."""

import zipfile
from pathlib import Path

from cryloop_platform.embedding.cached import vectoriser


def files_holding(folder, traces):
    """Searches every file's name and bytes, inside zips too, and names whatever their case."""
    found = []
    for path in filter(Path.is_file, folder.rglob("*")):
        content = str(path.relative_to(folder)).encode() + path.read_bytes()
        if path.suffix == ".zip":
            with zipfile.ZipFile(path) as archive:
                content += b"".join(map(archive.read, archive.namelist()))
        if any(trace.lower() in content.lower() for trace in traces):
            found.append(str(path.relative_to(folder)))
    return sorted(found)


def traces_of(project, name):
    """The infant's name, and each of its clips' key, vector, audio and recording's hash."""
    clips = project.corpus()
    own = clips[clips.infants == project.store.infants.named(name).id]
    traces = [name.encode(), *(key.tobytes() for key in own.keys)]
    traces += [vector.tobytes() for vector in own.vectors(vectoriser(project.settings.encoder))]
    for recording in map(own.recording, range(len(own))):
        traces += [recording.hash.encode(), recording.path.read_bytes()[1000:1100]]
    return traces
