"""A methods paragraph, and the items of TRIPOD+AI, filled in from what was run."""

from collections.abc import Mapping
from typing import NamedTuple

from cryloop.report.messages import counts, many
from cryloop.studies.results import Evaluation, ProtocolScore
from cryloop_platform.config.settings import Settings
from cryloop_platform.embedding.brought import is_brought
from cryloop_platform.embedding.cached import is_users_own
from cryloop_platform.io.audio import RATE
from cryloop_platform.system.own_code import without_folder

_POOLING = {
    "mean": "their mean over time",
    "mean+std": "their mean and deviation over time",
    "loud": "their amplitude-weighted mean and deviation over time",
    "loud+halves": "amplitude-weighted statistics over time, of each clip and of its halves",
}
_CLASSICAL = {"svm": "a support vector machine", "forest": "a random forest"}
# What the checklist also asks of the methods and results, and only the authors know.
FOR_THE_AUTHORS = {
    "5a, 5b, 6a to 6c": "Where, when and how the infants were recruited, and any treatment.",
    "8a to 8c": "How the outcome was established, by whom, and whether they were blind.",
    "9b": "The recording equipment and procedure.",
    "10": "Why the study has this size.",
    "11": "Infants or recordings that were lost, and files that were skipped as unreadable.",
    "12c": "Any other presets or settings that were tried on these infants.",
    "17 to 19": "Ethical approval, funding, registration, sharing and patients' involvement.",
    "20a, 20b": "The flow of participants, and their characteristics.",
}


class Item(NamedTuple):
    """Sentences of the methods paragraph, with the items of TRIPOD+AI that they answer."""

    numbers: str
    topic: str
    text: str


def methods(
    result: Evaluation, settings: Mapping[str, Settings], versions: Mapping[str, str]
) -> list[Item]:
    """Returns the paragraph in parts, given each preset's settings and the packages' versions."""
    first = next(iter(settings))
    score = next(iter(result["presets"][first].values()))
    models = [
        _model(name, own, result["cohorts"][name]["unlabelled_clips"])
        for name, own in settings.items()
    ]
    software = ", ".join(f"{package} {version}" for package, version in versions.items())
    items = [
        Item("20b, 21", "Participants", _for_each({n: _cohort(result, n) for n in settings})),
        Item("6b, 7", "Data preparation", _for_each({n: _audio(s) for n, s in settings.items()})),
        Item("9a, 12b, 12c", "Predictors and model", " ".join(models)),
        Item("13", "Class imbalance", _for_each({n: _balance(s) for n, s in settings.items()})),
        Item("12a, 12c, 12d", "Validation", _validation(result)),
        Item("12g, 15", "Output and thresholds", _output(result, score)),
        Item("12e, 23a", "Measures", _measures(result, score)),
        Item("14, 23b", "Subgroups", _subgroups(result, score)),
        Item("18f", "Software", f"The analysis used {software}, with seed {settings[first].seed}."),
    ]
    return [item for item in items if item.text]


def _for_each(by_preset: Mapping[str, str]) -> str:
    """Returns the presets' sentences: once if they agree, and otherwise under each name."""
    if len(set(by_preset.values())) == 1:
        return next(iter(by_preset.values()))
    return " ".join(f'Model "{name}": {text}' for name, text in by_preset.items())


def _cohort(result: Evaluation, preset: str) -> str:
    cohort = result["cohorts"][preset]
    return (
        f"We analysed {many(cohort['recordings'], 'recording')} "
        f"({many(cohort['clips'], 'labelled clip')}, {cohort['seconds'] / 60:,.1f} minutes) of "
        f"{many(cohort['infants'], 'infant')} ({counts(cohort['infants_by_class'])})."
    )


def _audio(settings: Settings) -> str:
    clips, cohort = settings.clips, settings.cohort
    sentences = [
        f"Audio was converted to mono at {RATE // 1000} kHz. A marked span, or a recording of up "
        f"to {clips.whole_up_to_s:g} s, was one clip, and longer recordings were cut into windows "
        f"of {clips.window_s:g} s every {clips.hop_s:g} s."
    ]
    sentences += [
        f"Only {column} from {low:g} to {high:g} was eligible."
        for column, (low, high) in cohort.ranges.items()
    ]
    sentences += [f"The label {old} counted as {new}." for old, new in cohort.merge.items()]
    if "*" in cohort.exclude:
        sentences.append("All labels outside the classes were excluded.")
    elif cohort.exclude:
        sentences.append(f"These labels were excluded: {', '.join(cohort.exclude)}.")
    return " ".join(sentences)


def _model(name: str, settings: Settings, unlabelled_clips: int) -> str:
    model, encoder, training = settings.model, settings.encoder, settings.training
    features = " and ".join(model.features)
    if model.kind == "head" and is_users_own(encoder.name):
        origin = (
            "computed elsewhere"
            if is_brought(encoder.name)
            else f"from {without_folder(encoder.name)}"
        )
        text = f"cryloop's default linear classifier on vectors {origin}"
    elif model.kind == "head":
        layers = ", ".join(map(str, encoder.layers))
        text = (
            f"cryloop's default linear classifier on the hidden states (layers {layers}) of "
            f"the frozen encoder {encoder.name}, summarised by "
            f"{_POOLING[encoder.pooling]}"
        )
    elif model.kind == "network":
        text = f"the neural network {without_folder(model.network)} on {features}"
        if model.checkpoint:
            text += f", with {'frozen' if model.frozen else 'fine-tuned'} {model.checkpoint}"
        text += (
            f", trained for up to {many(training.epochs, 'epoch')} in batches of {training.batch} "
            f"from a learning rate of {training.rate:g}, with {training.validation_infants:.0%} "
            "of the training infants kept for validation"
        )
        if training.augment:
            text += f" and with augmentation ({', '.join(training.augment)})"
    else:
        text = f"{_CLASSICAL[model.kind]} on {features} features"
        if searched := [key for key, values in model.grid.items() if len(values) > 1]:
            text += f", with {' and '.join(searched)} chosen by inner folds of training infants"
    text = f'Model "{name}" was {text}.'
    if unlabelled_clips and settings.pseudo.method != "none":
        text += (
            f" It was offered the training infants' share of "
            f"{many(unlabelled_clips, 'unlabelled clip')} for self-training "
            f"(method {settings.pseudo.method})."
        )
    return text


def _balance(settings: Settings) -> str:
    text = "Classes were weighted equally in training, so probabilities assume equal prevalence."
    if by := " and ".join(settings.cohort.balance):
        text += f" Training classes were also thinned at random to equal numbers of {by}."
    return text


def _validation(result: Evaluation) -> str:
    first = next(iter(result["presets"]))
    protocols, repeats = result["presets"][first], result["repeats"]
    by_segment = (
        "clips were dealt to folds regardless of infant, so that the model had heard its test "
        "infants and the scores are inflated."
    )
    if "infant" not in protocols:
        text = f"In {result['folds']}-fold cross-validation, {by_segment}"
    elif result["validation"] == "hold_out":
        text = (
            f"Each of the {result['folds']} values of {result['hold_out']} was tested in turn, "
            "with a model trained on the others."
        )
    elif result["validation"] == "split":
        tested = many(result["cohorts"][first]["tested_infants"], "infant")
        text = f"A fixed test set of {tested} was scored by a model trained on the others."
    else:
        text = f"We used {result['folds']}-fold cross-validation by infant, stratified by class."
    if "infant" in protocols:
        text += (
            " No clip of a tested infant took part in training, scaling, calibration or the "
            "choice of a threshold."
        )
    if repeats > 1:
        anew = "folds" if result["validation"] == "folds" else "seeds"
        text += f" This was repeated {repeats} times with new {anew}, and we report the mean."
    if len(protocols) > 1:
        text += f" In a second analysis, {by_segment}"
    return text


def _output(result: Evaluation, score: ProtocolScore) -> str:
    if score["unit"] == "infant":
        text = "The unit of analysis was the infant, whose clips' probabilities were averaged."
    else:
        text = "The unit of analysis was the clip; windows that share one label were averaged."
    text += " The predicted class was the most probable one."
    if result["positive"]:
        text += f" The positive class was {result['positive']}."
    if fixed := score.get("at_specificity"):
        text += (
            f" A second threshold was set for {100 * fixed['target']:g}% specificity in each fold, "
            "on cross-validated predictions for its training infants."
        )
    return text


def _measures(result: Evaluation, score: ProtocolScore) -> str:
    text = "We report balanced accuracy and the area under the ROC curve (AUC)"
    if len(result["classes"]) > 2 and not result["positive"]:
        text += ", averaged over each class against the rest"
    if values := score.get("predictive_values"):
        whose = "an assumed" if values["is_stated"] else "the study's"
        text += (
            ", as well as sensitivity, specificity, and predictive values at "
            f"{whose} prevalence of {100 * values['prevalence']:.3g}%"
        )
    text += (
        ". Calibration is plotted. The 95% intervals come from a Bayesian bootstrap over infants, "
        "with a mid-p correction for small samples"
    )
    text += ", whose draws were spread over the repeats." if result["repeats"] > 1 else "."
    if result["comparisons"]:
        text += " Models were compared on the same folds, with paired intervals."
    if test := score.get("permutation"):
        text += (
            f" Balanced accuracy was tested against {many(test['permutations'], 'permutation')} "
            "of the labels among infants, within folds, with the model trained anew for each."
        )
    return text


def _subgroups(result: Evaluation, score: ProtocolScore) -> str:
    sentences = []
    if columns := " and ".join(score["subgroups"]):
        sentences.append(f"Performance is also given by {columns}.")
    if columns := ", ".join(result["metadata_alone"]):
        sentences.append(
            f"To look for confounding, each of these was also scored as the only predictor: "
            f"{columns}."
        )
    return " ".join(sentences)
