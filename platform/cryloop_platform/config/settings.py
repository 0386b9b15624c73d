"""Every setting, with its default and the line that explains it in cryloop.yaml."""

from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt, field_validator, model_validator

# What annotators can always say, and so no class may be called.
RESERVED_ANSWERS = ("unsure", "bad audio", "bad_audio", "nothing to mark")
Pooling = Literal["mean", "mean+std", "loud", "loud+halves"]
Feature = Literal["waveform", "mel", "spectrogram", "mfcc", "gfcc", "harmonic", "vgg16"]
Augmentation = Literal["pitch", "white", "pink", "brown", "shift", "gain", "onset"]


class Section(BaseModel):
    """A group of settings that refuses unknown keys."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, defer_build=True)


class ClipSettings(Section):
    """How recordings are cut into clips, and how infants are split."""

    whole_up_to_s: float = Field(
        default=10, description="A recording up to this long is one clip.", gt=0, le=30
    )
    window_s: float = Field(
        default=5, description="Longer ones are cut into windows of this length.", ge=0.04, le=30
    )
    hop_s: float = Field(
        default=5, description="Time from one window's start to the next.", ge=0.04
    )
    test_infants: float = Field(
        default=0.25,
        description="Share of new infants that go to the test split, for good.",
        ge=0,
        lt=1,
    )


class CohortSettings(Section):
    """Which infants take part, and under which class."""

    merge: dict[str, str] = Field(
        default={}, description="Imported label -> the class that it counts as."
    )
    exclude: list[str] = Field(
        default=[],
        description=("Imported labels that leave their clip or infant out; '*' is all others."),
    )
    ranges: dict[str, tuple[float, float]] = Field(
        default={}, description="Column -> [lowest, highest]; anything else is left out."
    )
    balance: list[Literal["infants", "clips"]] = Field(
        default=[], description="Thin the training labels to equal classes by these."
    )
    doubtful_ids: Literal["refuse", "merge", "keep"] = Field(
        default="refuse",
        description="For new ids such as 007 and 7: merge them as one infant, or keep them apart.",
    )


class EncoderSettings(Section):
    """The pretrained encoder that turns clips into vectors."""

    name: str = Field(
        default="openai/whisper-base",
        description="A Whisper, wav2vec 2.0, HuBERT or WavLM checkpoint, or its folder; "
        "or your own, as file.py:name.",
    )
    layers: list[NonNegativeInt] = Field(
        default=[0, 1, 2, 3, 4, 5],
        description="Hidden states to keep; the encoder stops at the last.",
        min_length=1,
    )
    pooling: Pooling = Field(
        default="loud+halves",
        description="Over time: mean, mean+std, loud (both, by amplitude) or loud+halves "
        "(also how the halves of a clip differ).",
    )
    precision: Literal["auto", "float32", "bfloat16", "int8"] = Field(
        default="auto", description="auto is the machine's fastest."
    )


class ModelSettings(Section):
    """The kind of model, and its architecture."""

    kind: Literal["head", "network", "svm", "forest"] = Field(
        default="head", description="head fits cached embeddings in seconds."
    )
    network: str = Field(
        default="light_cnn",
        description=(
            "light_cnn, cnn1, cnn3, backbone, textures, ssl, fusion_input or fusion_learned; "
            "or your own, as file.py:name."
        ),
    )
    features: list[Feature] = Field(
        default=["mel"], description="What a network, SVM or forest hears.", min_length=1
    )
    checkpoint: str | None = Field(
        default=None, description="Pretrained weights: a timm name, a speech encoder, or a folder."
    )
    frozen: bool = Field(default=False, description="Keep the pretrained weights fixed.")
    input_s: float = Field(
        default=5,
        description="Input length of the spectrogram models, which window longer clips.",
        ge=1,
        le=30,
    )
    pre_emphasis: float = Field(
        default=0,
        description="Coefficient of the first-order high-pass before a speech encoder.",
        ge=0,
        le=1,
    )
    dropout: float = Field(default=0.5, description="Dropout between dense layers.", ge=0, lt=1)
    grid: dict[str, list[int | float | str]] = Field(
        default={}, description="SVM or forest arguments to choose from, by infant-wise folds."
    )

    @field_validator("grid", mode="before")
    @classmethod
    def _numbers(cls, grid: Any) -> Any:
        """Turns the numbers in a grid, which YAML was told to leave as text, into numbers."""

        def number(text: Any) -> Any:
            if not isinstance(text, str) or text[:1].isalpha():
                return text
            return int(text) if text.lstrip("+-").isdecimal() else float(text)

        if not isinstance(grid, dict):
            return grid
        typed = {}
        for key, values in grid.items():
            choices = values if isinstance(values, list) else [values]
            typed[key] = [number(choice) for choice in choices]
        return typed


class TrainingSettings(Section):
    """How a network is trained."""

    epochs: int = Field(
        default=20,
        description="Most passes over the training clips; the best validation epoch is kept.",
        ge=1,
    )
    max_minutes: float | None = Field(default=None, description="Stop a fit after this long.", gt=0)
    processes: int = Field(
        default=1,
        description="Split each batch over this many GPUs, or CPU processes, by DDP.",
        ge=1,
        le=64,
    )
    batch: int = Field(default=32, description="Clips in a step.", ge=2)
    rate: float = Field(default=1e-3, description="Adam's first learning rate.", gt=0)
    head_rate_factor: float = Field(
        default=1,
        description="The rate of new layers, as a multiple of that of pretrained ones.",
        gt=0,
    )
    weight_decay: float = Field(default=0, description="L2 penalty.", ge=0)
    schedule: Literal["constant", "anneal", "linear", "cosine"] = Field(
        default="constant", description="How the rate falls by epoch."
    )
    anneal_factor: float = Field(
        default=0.5,
        description="anneal multiplies the rate by this when validation stalls.",
        gt=0,
        le=1,
    )
    final_rate: float = Field(default=0, description="Where linear and cosine end.", ge=0)
    patience: int | None = Field(
        default=None, description="Stop after this many epochs with no better validation.", ge=1
    )
    keep_best: Literal["loss", "error"] = Field(
        default="loss", description="The validation figure that chooses the epoch."
    )
    validation_infants: float = Field(
        default=0.15,
        description="Share of labelled training infants kept for validation.",
        ge=0,
        lt=1,
    )
    refit_on_all: bool = Field(
        default=False,
        description=(
            "Keep the last epoch, calibrate, then train anew with validation infants, if "
            "pseudo.method is none."
        ),
    )
    augment: list[Augmentation] = Field(
        default=[],
        description="Changes to training clips. Pitch may erase what tells diseases apart.",
    )
    augment_chance: float = Field(default=0.2, description="Chance of each change.", ge=0, le=1)
    precision: Literal["auto", "float32", "bfloat16"] = Field(
        default="auto", description="auto is mixed where the machine has it."
    )


class PseudoSettings(Section):
    """How self-training accepts the model's guesses."""

    method: str = Field(
        default="default",
        description=(
            "default, none, threshold, adaptive or propagation; fixmatch, freematch (networks)."
        ),
    )
    threshold: float = Field(
        default=0.85, description="Confidence from which a guess is accepted.", gt=0, le=1
    )


class SelectionSettings(Section):
    """What a round asks annotators about."""

    strategy: str = Field(
        default="default", description="A built-in strategy, or your own as file.py:name."
    )
    batch: int = Field(default=20, description="Tasks queued by a round.", ge=1, le=10_000)
    test_share: float = Field(
        default=0.2,
        description="Share of each batch that goes, unmarked, to test infants.",
        ge=0,
        lt=1,
    )
    interval_width: float = Field(
        default=0.1,
        description="Once predictions settle, test until the 95% interval is this narrow.",
        gt=0,
        le=1,
    )


class TeamSettings(Section):
    """How annotators' work is checked and helped."""

    overlap_share: float = Field(
        default=0.1,
        description="Share of tasks answered twice, once two annotators are at work.",
        ge=0,
        le=1,
    )
    gold_share: float = Field(
        default=0.1, description="Most of a batch that gold tasks may take.", ge=0, le=1
    )
    propose_regions: bool = Field(
        default=True,
        description="Training excerpts of the region level come with regions to correct.",
    )


class ExportSettings(Section):
    """What an exported model gets besides its classifier."""

    gate: bool = Field(
        default=True,
        description="Keep sounds that are unlike any cry, such as beeps, out of the class cry.",
    )


class StudioSettings(Section):
    """Where Label Studio runs, and how it plays clips."""

    port: int | None = Field(
        default=None,
        description=(
            "Port of the Label Studio that cryloop starts; by default the first free one from 8080."
        ),
        ge=1,
        le=65535,
    )
    url: str | None = Field(
        default=None,
        description="Your own Label Studio instead; its token goes in LABEL_STUDIO_API_KEY.",
    )
    public_url: str | None = Field(
        default=None, description="Its address for annotators, if that is another."
    )
    context_s: float = Field(
        default=2,
        description="Clips shorter than this also play with this much sound on each side.",
        ge=0,
        le=30,
    )
    certificate: Path | None = Field(default=None, description="PEM certificate for `run --share`.")
    private_key: Path | None = Field(default=None, description="Its PEM key.")


class WandbSettings(Section):
    """Whether and where figures go to Weights & Biases."""

    mode: Literal["offline", "online", "disabled"] = Field(
        default="offline", description="Only online sends anything."
    )
    entity: str | None = Field(default=None, description="W&B team or user.")
    project: str = Field(default="cryloop", description="W&B project.")
    artifacts: list[Literal["model", "data"]] = Field(
        default=[],
        description="model: `export model` also logs its folder. data: runs log a hash of theirs.",
    )


class Settings(Section):
    """All of a project's settings. `load_settings` builds them from files and overrides."""

    classes: list[str] = Field(
        default=[],
        description="The answers. Add one here; rename one with `cryloop classes rename`.",
        max_length=200,
    )
    descriptions: dict[str, str] = Field(
        default={}, description="Class -> what annotators read about it."
    )
    level: Literal["clip", "infant", "region"] = Field(
        default="clip", description="What one answer labels. Fixed once the project exists."
    )
    seed: int = Field(default=0, description="Fixes splits, picks and training.", ge=0, lt=2**31)
    clips: ClipSettings = ClipSettings()
    cohort: CohortSettings = CohortSettings()
    encoder: EncoderSettings = EncoderSettings()
    model: ModelSettings = ModelSettings()
    training: TrainingSettings = TrainingSettings()
    pseudo: PseudoSettings = PseudoSettings()
    selection: SelectionSettings = SelectionSettings()
    team: TeamSettings = TeamSettings()
    export: ExportSettings = ExportSettings()
    studio: StudioSettings = StudioSettings()
    wandb: WandbSettings = WandbSettings()
    search: dict[str, list[str]] = Field(
        default={}, description="Setting -> the values that `cryloop tune` tries."
    )

    @model_validator(mode="after")
    def _distinct_classes(self) -> Self:
        self.classes = [name.strip() for name in self.classes]
        seen: set[str] = set()
        for name in self.classes:
            if not name or not name.isprintable() or name.casefold() in RESERVED_ANSWERS:
                raise ValueError(
                    f"{name!r} cannot be a class; annotators always have 'unsure' and 'bad audio'"
                )
            if name.casefold() in seen:
                raise ValueError(f"the class {name!r} is named twice")
            seen.add(name.casefold())
        return self
