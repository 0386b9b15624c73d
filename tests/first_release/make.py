"""Made study.tar.xz, and runs only on the first release. See docs/development.md."""

import json
import os
import shutil
import tarfile
from dataclasses import replace
from pathlib import Path

import torch
import transformers
from cryloop_platform.corpus import file_hash

from cryloop import Project, predict
from cryloop_labeling.simulated import SimulatedTeam
from tests.support import first_release as study


def save_encoder():
    torch.manual_seed(0)
    config = transformers.WhisperConfig(
        d_model=16,
        encoder_layers=2,
        encoder_attention_heads=2,
        encoder_ffn_dim=32,
        decoder_layers=1,
        decoder_attention_heads=2,
        decoder_ffn_dim=4,
        vocab_size=4,
        max_target_positions=4,
        pad_token_id=0,
        bos_token_id=1,
        eos_token_id=2,
        decoder_start_token_id=1,
        init_std=0.1,
    )
    transformers.AutoModel.from_config(config).save_pretrained("encoder")


def label(project):
    """Runs four rounds with two annotators, one of whom edits an answer and deletes another."""
    truth = {
        file_hash(path): study.class_of(int(path.parent.name[-3:]), int(path.stem))
        for path in Path("audio").glob("*/*.wav")
    }
    team = SimulatedTeam(
        project.store, lambda subject: truth[subject.recording], {"anna": 0.0, "ben": 0.1}
    )
    for _ in range(4):
        project.round(team)
    _deleted, edited, *others = project.store.answers()
    edited = replace(edited, verdict="unsure", class_id=None)
    project.store.record_answers([edited, *others])


def expected(project):
    from cryloop.saved import load_model

    corpus = project.corpus()
    rounds = project.store.rounds()
    return {
        "status": project.status(),
        "splits": dict(project.store.rows("SELECT name, split FROM infants")),
        "answers": [
            [a.task, a.origin, a.annotator, a.verdict, a.class_id] for a in project.store.answers()
        ],
        "tasks": [[t.key, t.purpose, *t.subject] for t in project.store.tasks()],
        "rounds": rounds,
        "clip_keys": corpus.keys.tolist(),
        "round_probabilities": {
            record["round"]: load_model(project.round_folder(record)).predict_proba(corpus).tolist()
            for record in rounds
            if record["has_model"]
        },
        "predictions": predict("model", "audio")["predictions"],
    }


def anonymous(member):
    member.uid = member.gid = 0
    member.uname = member.gname = ""
    return member


def main():
    study.write_sources(study.MADE_IN)
    os.chdir(study.MADE_IN)
    save_encoder()
    settings = [
        "encoder.name=encoder",
        "encoder.layers=[0,1]",
        "encoder.precision=float32",
        "selection.batch=12",
        "selection.test_share=0.4",
        "wandb.mode=disabled",
    ]
    project = Project.init("ward", study.CLASSES, overrides=settings)
    project.ingest("manifest.csv", infants="infants.csv")
    project.forget("infant023")
    label(project)
    project.train()
    project.export_model("model")
    project.export_labels("labels.csv")
    project.backup("backup.zip")
    Path("expected.json").write_text(json.dumps(expected(project)))
    project.store.db.close()
    shutil.rmtree(project.cache)
    with tarfile.open(study.ARCHIVE, "w:xz") as archive:
        for name in ("ward", "backup.zip", "model", "encoder", "labels.csv", "expected.json"):
            archive.add(name, filter=anonymous)


if __name__ == "__main__":
    main()
