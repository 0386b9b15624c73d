"""What makes a network train quickly and repeatably."""

import shutil

import transformers

SHORT = ["training.epochs=1", "training.batch=4", "model.input_s=2"]


def without_dropout(checkpoint, folder):
    shutil.copytree(checkpoint, folder)
    no_dropout = {
        f"{name}_dropout": 0.0 for name in ("hidden", "attention", "activation", "feat_proj")
    }
    transformers.AutoConfig.from_pretrained(folder, **no_dropout).save_pretrained(folder)
    return folder
