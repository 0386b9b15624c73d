"""`export dataset`: the labelled clips as a folder that Hugging Face's `audiofolder` loads."""

import hashlib
import json
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from cryloop.workspace import label_files
from cryloop.workspace.core import Workspace
from cryloop.workspace.export_labels import drawn_regions
from cryloop_platform.data.corpus import Corpus
from cryloop_platform.data.labelled import Labelled
from cryloop_platform.data.levels import level_of
from cryloop_platform.errors import UserError
from cryloop_platform.ingest.label_map import check_cohort
from cryloop_platform.io.audio import MIN_SAMPLES, RATE, write_wav
from cryloop_platform.io.tables import write_table
from cryloop_platform.system.files import atomic_write, private_folder
from cryloop_platform.system.progress import track

SUMS = "SHA256SUMS"
MANIFEST = "manifest.csv"
_METADATA = "metadata.jsonl"  # in the folder of each split
_CARD = "README.md"
_CARD_SUM = ".card-sha256"  # the card quotes the hash of SUMS, so its own cannot stand there


class DatasetClip(NamedTuple):
    """A line of a split's metadata."""

    file_name: str  # from the split's folder
    label: str
    infant: str
    recording: str
    start_s: float
    end_s: float
    sha256: str


def export_dataset(workspace: Workspace, out: Path) -> dict[str, Any]:
    """Writes each labelled clip, or each marked region, with its label, infant and split.

    Args:
        workspace: The project.
        out: A new folder, or an untouched earlier export, which is replaced.

    Returns:
        `out`, the number of `clips`, the `infants` and `labels` of each of the `splits`, the
        content hash as `sha256`, and how many regions were `too_short` to be a clip.
    """
    if out.is_file() or (out.is_dir() and any(out.iterdir()) and not is_untouched_dataset(out)):
        raise UserError(f"{out} holds more than an untouched cryloop dataset. Name a new folder.")
    check_cohort(workspace.store, workspace.settings.cohort)
    labelled = workspace.labelled()
    if level_of(workspace.settings).marks_regions:
        corpus, y = _regions(labelled)
    else:
        corpus, y = labelled.corpus[labelled.y >= 0], labelled.y[labelled.y >= 0]
    is_kept = corpus.clips["stop"] - corpus.clips["start"] >= MIN_SAMPLES
    corpus, y = corpus[is_kept], y[is_kept]
    if not len(corpus):
        raise UserError("The project has no labelled clip. Ingest labels, or use `cryloop run`.")
    with atomic_write(out.resolve()) as folder:
        by_split = _write_audio(workspace, corpus, y, private_folder(folder))
        result = {
            "out": str(out),
            "clips": len(corpus),
            "splits": {split: _counts(clips) for split, clips in by_split.items()},
            "sha256": _write_tables(folder, by_split),
            "too_short": int((~is_kept).sum()),
        }
        (folder / _CARD).write_text(_card(workspace, result), "utf-8")
        (folder / _CARD_SUM).write_text(_sha256(folder / _CARD))
    workspace.note_export(out)
    return result


def is_untouched_dataset(folder: Path) -> bool:
    """Returns whether a folder holds just what `export_dataset` wrote, unchanged."""
    try:
        lines = (folder / SUMS).read_text().splitlines()
        sums = {name: digest for digest, name in (line.split("  ", 1) for line in lines)}
        sums[_CARD] = (folder / _CARD_SUM).read_text()
    except (OSError, ValueError):
        return False
    files = {p.relative_to(folder).as_posix(): p for p in folder.rglob("*") if not p.is_dir()}
    if files.keys() != {*sums, SUMS, _CARD_SUM}:
        return False
    return all(digest == _sha256(files[name]) for name, digest in sums.items())


def dataset_clips(folder: Path) -> list[DatasetClip]:
    """Returns the clips that an untouched dataset lists."""
    tables = [table.read_text() for table in folder.glob(f"*/{_METADATA}")]
    return [DatasetClip(**json.loads(line)) for table in tables for line in table.splitlines()]


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _regions(labelled: Labelled) -> tuple[Corpus, np.ndarray]:
    """Returns a clip for each marked region, and the regions' classes."""
    corpus = labelled.corpus
    _, firsts = np.unique(corpus.clips["recording"], return_index=True)
    found = [
        (row, *region)
        for row in firsts.tolist()
        for region in drawn_regions(labelled.reviews.get(corpus.recording(row).hash, []))
    ]
    rows, starts, stops, y = np.array(found, int).reshape(-1, 4).T
    clips = corpus.clips[rows]
    clips["start"], clips["stop"] = starts, stops
    return replace(corpus, clips=clips), y


def _write_audio(
    workspace: Workspace, corpus: Corpus, y: np.ndarray, folder: Path
) -> dict[str, list[DatasetClip]]:
    """Writes the clips under names that tell of no source file, and lists them by split."""
    infants, classes = workspace.store.infants.names(), workspace.classes
    by_split: dict[str, list[DatasetClip]] = {"train": [], "test": []}
    for row, wave in track(corpus.waves(), "Writing clips", len(corpus)):
        subject = corpus.subject(row)
        content, (start, stop) = subject.recording or "", subject.span
        split = "test" if corpus.is_test[row] else "train"
        name = f"{content[:2]}/{content[:16]}-{start}-{stop}.wav"  # the hub limits a folder's files
        path = folder / split / name
        path.parent.mkdir(parents=True, exist_ok=True)
        write_wav(str(path), wave)
        facts = classes[y[row]], infants[subject.infant], content, start / RATE, stop / RATE
        by_split[split].append(DatasetClip(name, *facts, _sha256(path)))
    return {split: sorted(clips) for split, clips in by_split.items() if clips}


def _write_tables(folder: Path, by_split: dict[str, list[DatasetClip]]) -> str:
    """Writes the metadata, the manifest and the list of hashes. Returns the hash of that list."""
    sums, manifest = {}, []
    for split, clips in by_split.items():
        # Not CSV, from which `datasets` would read the infant 007 as 7, and the class NA as none.
        lines = [json.dumps(clip._asdict()) + "\n" for clip in clips]
        (metadata := folder / split / _METADATA).write_text("".join(lines), newline="")
        sums[f"{split}/{metadata.name}"] = _sha256(metadata)
        for clip in clips:
            path = f"{split}/{clip.file_name}"
            sums[path] = clip.sha256
            manifest.append(
                (path, 0, round(clip.end_s - clip.start_s, 7), clip.label, clip.infant, split)
            )
    write_table(folder / MANIFEST, label_files.MANIFEST_COLUMNS, manifest)
    sums[MANIFEST] = _sha256(folder / MANIFEST)
    listing = "".join(f"{sums[name]}  {name}\n" for name in sorted(sums))
    (folder / SUMS).write_text(listing, newline="")
    return _sha256(folder / SUMS)


def _counts(clips: list[DatasetClip]) -> dict[str, Any]:
    return {
        "infants": len({clip.infant for clip in clips}),
        "labels": Counter(clip.label for clip in clips),
    }


def _card(workspace: Workspace, result: dict[str, Any]) -> str:
    """Returns the README, whose front matter names the splits and makes `label` a class."""
    import jinja2
    import yaml

    types = dict.fromkeys(DatasetClip._fields[1:], "string") | dict.fromkeys(
        ("start_s", "end_s"), "float64"
    )
    dtypes: dict[str, Any] = {"audio": {"audio": {"sampling_rate": RATE}}, **types}
    dtypes["label"] = {
        "class_label": {"names": {str(n): c for n, c in enumerate(workspace.classes)}}
    }
    files = [{"split": split, "path": f"{split}/**"} for split in result["splits"]]
    features = [{"name": name, "dtype": dtype} for name, dtype in dtypes.items()]
    fields = {
        "task_categories": ["audio-classification"],
        "tags": ["audio", "cryloop"],
        "configs": [{"config_name": "default", "data_files": files, "features": features}],
    }
    template = jinja2.Template(
        (Path(__file__).parent / "dataset_card.md").read_text("utf-8"), trim_blocks=True
    )
    text = template.render(**result, classes=workspace.classes, level=workspace.settings.level)
    return f"---\n{yaml.safe_dump(fields, sort_keys=False)}---\n\n{text}\n"
