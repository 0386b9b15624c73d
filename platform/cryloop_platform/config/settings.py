"""Every setting, with its default and the line that explains it in cryloop.yaml."""

from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt, field_validator, model_validator

RESERVED_ANSWERS = ("unsure", "bad audio", "bad_audio", "nothing to mark")
Pooling = Literal["mean", "mean+std", "loud"]
Feature = Literal["waveform", "mel", "spectrogram", "mfcc", "gfcc", "harmonic", "vgg16"]
Augmentation = Literal["pitch", "white", "pink", "brown", "shift", "gain", "onset"]


def about(default: Any, description: str, **limits: Any) -> Any:
    return Field(default, description=description, **limits)


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, defer_build=True)


class ClipSettings(Section):
    whole_up_to_s: float = about(10, "A recording up to this long is one clip.", gt=0, le=30)
    window_s: float = about(5, "Longer ones are cut into windows of this length.", ge=0.04, le=30)
    hop_s: float = about(5, "Time from one window's start to the next.", ge=0.04)
    test_infants: float = about(0.25, "Share of new infants that go to the test split, for good.", ge=0, lt=1)


class CohortSettings(Section):
    merge: dict[str, str] = about({}, "Imported label -> the class that it counts as.")
    exclude: list[str] = about([], "Imported labels that keep an infant out of the project's work; '*' is all others.")
    ranges: dict[str, tuple[float, float]] = about({}, "Column -> [lowest, highest]; anything else is left out.")
    balance: list[Literal["infants", "clips"]] = about([], "Thin the training labels to equal classes by these.")


class EncoderSettings(Section):
    name: str = about("openai/whisper-base", "A Whisper, wav2vec 2.0, HuBERT or WavLM checkpoint, or its folder.")
    layers: list[NonNegativeInt] = about(
        [1, 2, 3, 4, 5], "Hidden states to keep; the encoder stops at the last.", min_length=1
    )
    pooling: Pooling = about("loud", "Over time: mean, mean+std, or loud (both, weighted by amplitude).")
    precision: Literal["auto", "float32", "bfloat16", "int8"] = about("auto", "auto is the machine's fastest.")


class ModelSettings(Section):
    kind: Literal["head", "network", "svm", "forest"] = about("head", "head fits cached embeddings in seconds.")
    network: str = about("light_cnn", "light_cnn, cnn1, cnn3, backbone, textures, ssl, fusion_input or fusion_learned.")
    features: list[Feature] = about(["mel"], "What a network, SVM or forest hears.", min_length=1)
    checkpoint: str | None = about(None, "Pretrained weights: a timm name, a speech encoder, or a folder.")
    frozen: bool = about(False, "Keep the pretrained weights fixed.")
    input_s: float = about(5, "Input length of the spectrogram models, which window longer clips.", ge=1, le=30)
    pre_emphasis: float = about(0, "Coefficient of the first-order high-pass before a speech encoder.", ge=0, le=1)
    dropout: float = about(0.5, "Dropout between dense layers.", ge=0, lt=1)
    grid: dict[str, list[int | float | str]] = about(
        {}, "SVM or forest arguments to choose from, by infant-wise folds."
    )

    @field_validator("grid", mode="before")
    @classmethod
    def _numbers(cls, grid: Any) -> Any:
        def number(text: Any) -> Any:
            return (
                text if not isinstance(text, str) or text[:1].isalpha() else float(text) if "." in text else int(text)
            )

        if not isinstance(grid, dict):
            return grid
        return {
            key: [number(v) for v in (values if isinstance(values, list) else [values])] for key, values in grid.items()
        }


class TrainingSettings(Section):
    epochs: int = about(20, "Most passes over the training clips; the best validation epoch is kept.", ge=1)
    max_minutes: float | None = about(None, "Stop a fit after this long.", gt=0)
    processes: int = about(1, "Split each batch over this many GPUs, or CPU processes, by DDP.", ge=1, le=64)
    batch: int = about(32, "Clips in a step.", ge=2)
    rate: float = about(1e-3, "Adam's first learning rate.", gt=0)
    head_rate_factor: float = about(1, "The rate of new layers, as a multiple of that of pretrained ones.", gt=0)
    weight_decay: float = about(0, "L2 penalty.", ge=0)
    schedule: Literal["constant", "anneal", "linear", "cosine"] = about("constant", "How the rate falls by epoch.")
    anneal_factor: float = about(0.5, "anneal multiplies the rate by this when validation stalls.", gt=0, le=1)
    final_rate: float = about(0, "Where linear and cosine end.", ge=0)
    patience: int | None = about(None, "Stop after this many epochs with no better validation.", ge=1)
    keep_best: Literal["loss", "error"] = about("loss", "The validation figure that chooses the epoch.")
    validation_infants: float = about(0.15, "Share of labelled training infants kept for validation.", ge=0, lt=1)
    refit_on_all: bool = about(
        False, "Keep the last epoch, calibrate, then train anew with validation infants, if pseudo.method is none."
    )
    augment: list[Augmentation] = about([], "Changes to training clips. Pitch may erase what tells diseases apart.")
    augment_chance: float = about(0.2, "Chance of each change.", ge=0, le=1)
    precision: Literal["auto", "float32", "bfloat16"] = about("auto", "auto is mixed where the machine has it.")


class PseudoSettings(Section):
    method: str = about("default", "default, none, threshold, adaptive or propagation; fixmatch, freematch (networks).")
    threshold: float = about(0.85, "Confidence from which a guess is accepted.", gt=0, le=1)


class SelectionSettings(Section):
    strategy: str = about("default", "A built-in strategy, or your own as module:function.")
    batch: int = about(20, "Tasks queued by a round.", ge=1, le=10_000)
    test_share: float = about(0.2, "Share of each batch that goes, unmarked, to test infants.", ge=0, lt=1)


class TeamSettings(Section):
    overlap_share: float = about(0.1, "Share of tasks answered twice, once two annotators are at work.", ge=0, le=1)
    gold_share: float = about(0.1, "Most of a batch that gold tasks may take.", ge=0, le=1)
    propose_regions: bool = about(True, "Training excerpts of the region level come with regions to correct.")


class StudioSettings(Section):
    port: int | None = about(
        None, "Port of the Label Studio that cryloop starts; by default the first free one from 8080.", ge=1, le=65535
    )
    url: str | None = about(None, "Your own Label Studio instead; its token goes in LABEL_STUDIO_API_KEY.")
    public_url: str | None = about(None, "Its address for annotators, if that is another.")
    context_s: float = about(2, "Clips shorter than this also play with this much sound on each side.", ge=0, le=30)
    certificate: Path | None = about(None, "PEM certificate for `run --share`.")
    private_key: Path | None = about(None, "Its PEM key.")


class WandbSettings(Section):
    mode: Literal["offline", "online", "disabled"] = about("offline", "Only online sends anything.")
    entity: str | None = about(None, "W&B team or user.")
    project: str = about("cryloop", "W&B project.")


class Settings(Section):
    classes: list[str] = about(
        [], "The answers. Add one here; rename one with `cryloop classes rename`.", max_length=200
    )
    descriptions: dict[str, str] = about({}, "Class -> what annotators read about it.")
    level: Literal["clip", "infant", "region"] = about("clip", "What one answer labels. Fixed once the project exists.")
    seed: int = about(0, "Fixes splits, picks and training.", ge=0, lt=2**31)
    clips: ClipSettings = ClipSettings()
    cohort: CohortSettings = CohortSettings()
    encoder: EncoderSettings = EncoderSettings()
    model: ModelSettings = ModelSettings()
    training: TrainingSettings = TrainingSettings()
    pseudo: PseudoSettings = PseudoSettings()
    selection: SelectionSettings = SelectionSettings()
    team: TeamSettings = TeamSettings()
    studio: StudioSettings = StudioSettings()
    wandb: WandbSettings = WandbSettings()
    search: dict[str, list[str]] = about({}, "Setting -> the values that `cryloop tune` tries.")

    @model_validator(mode="after")
    def _distinct_classes(self) -> Self:
        self.classes = [name.strip() for name in self.classes]
        seen: set[str] = set()
        for name in self.classes:
            if not name or not name.isprintable() or name.casefold() in RESERVED_ANSWERS:
                raise ValueError(f"{name!r} cannot be a class; annotators always have 'unsure' and 'bad audio'")
            if name.casefold() in seen:
                raise ValueError(f"the class {name!r} is named twice")
            seen.add(name.casefold())
        return self
