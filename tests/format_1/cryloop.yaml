## cryloop settings. To change one, take away its single # and edit the value.

## The answers. Add one here; rename one with `cryloop classes rename`.
classes: ["cry", "babble", "background"]
## Class -> what annotators read about it.
# descriptions: {}
## What one answer labels. Fixed once the project exists.
# level: "clip"
## Fixes splits, picks and training.
# seed: 0

clips:
  ## A recording up to this long is one clip.
  # whole_up_to_s: 10.0
  ## Longer ones are cut into windows of this length.
  # window_s: 5.0
  ## Time from one window's start to the next.
  # hop_s: 5.0
  ## Share of new infants that go to the test split, for good.
  # test_infants: 0.25

cohort:
  ## Imported label -> the class that it counts as.
  # merge: {}
  ## Imported labels that keep an infant out of the project's work; '*' is all others.
  # exclude: []
  ## Column -> [lowest, highest]; anything else is left out.
  # ranges: {}
  ## Thin the training labels to equal classes by these.
  # balance: []

encoder:
  ## A Whisper, wav2vec 2.0, HuBERT or WavLM checkpoint, or its folder.
  # name: "openai/whisper-base"
  ## Hidden states to keep; the encoder stops at the last.
  # layers: [1, 2, 3, 4, 5]
  ## Over time: mean, mean+std, or loud (both, weighted by amplitude).
  # pooling: "loud"
  ## auto is bfloat16 where the machine has it.
  # precision: "auto"

model:
  ## head fits cached embeddings in seconds.
  # kind: "head"
  ## light_cnn, cnn1, cnn3, backbone, ssl, fusion_input or fusion_learned.
  # network: "light_cnn"
  ## What a network, SVM or forest hears.
  # features: ["mel"]
  ## Pretrained weights: a timm name, a speech encoder, or a folder.
  # checkpoint: null
  ## Keep the pretrained weights fixed.
  # frozen: false
  ## Input length of the spectrogram models, which window longer clips.
  # input_s: 5.0
  ## Coefficient of the first-order high-pass before a speech encoder.
  # pre_emphasis: 0.0
  ## Dropout between dense layers.
  # dropout: 0.5
  ## SVM or forest arguments to choose from, by infant-wise folds.
  # grid: {}

training:
  ## Most passes over the training clips; the best validation epoch is kept.
  # epochs: 20
  ## Stop a fit after this long.
  # max_minutes: null
  ## Clips in a step.
  # batch: 32
  ## Adam's first learning rate.
  # rate: 0.001
  ## The rate of new layers, as a multiple of that of pretrained ones.
  # head_rate_factor: 1.0
  ## L2 penalty.
  # weight_decay: 0.0
  ## How the rate falls by epoch.
  # schedule: "constant"
  ## anneal multiplies the rate by this when validation stalls.
  # anneal_factor: 0.5
  ## Where linear and cosine end.
  # final_rate: 0.0
  ## Stop after this many epochs with no better validation.
  # patience: null
  ## The validation figure that chooses the epoch.
  # keep_best: "loss"
  ## Share of labelled training infants kept for validation.
  # validation_infants: 0.15
  ## Changes to training clips. Pitch may erase what tells diseases apart.
  # augment: []
  ## Chance of each change.
  # augment_chance: 0.2
  ## auto is mixed where the machine has it.
  # precision: "auto"

pseudo:
  ## default, none, threshold, adaptive or propagation; fixmatch, freematch (networks).
  # method: "default"
  ## Confidence from which a guess is accepted.
  # threshold: 0.85

selection:
  ## A built-in strategy, or your own as module:function.
  # strategy: "default"
  ## Tasks queued by a round.
  batch: 4
  ## Share of each batch that goes, unmarked, to test infants.
  # test_share: 0.2

team:
  ## Share of tasks answered twice, once two annotators are at work.
  # overlap_share: 0.1
  ## Most of a batch that gold tasks may take.
  # gold_share: 0.1
  ## Training excerpts of the region level come with regions to correct.
  # propose_regions: true

studio:
  ## Port of the Label Studio that cryloop starts; by default the first free one from 8080.
  # port: null
  ## Your own Label Studio instead; its token goes in LABEL_STUDIO_API_KEY.
  # url: null
  ## Clips shorter than this also play with this much sound on each side.
  # context_s: 2.0
  ## PEM certificate for `run --share`.
  # certificate: null
  ## Its PEM key.
  # private_key: null

wandb:
  ## Only online sends anything.
  mode: "disabled"
  ## W&B team or user.
  # entity: null
  ## W&B project.
  # project: "cryloop"
## Setting -> the values that `cryloop tune` tries.
# search: {}
