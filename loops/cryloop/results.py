"""What the Python API returns where a result holds a table."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from cryloop_platform.errors import unknown

if TYPE_CHECKING:
    import pandas as pd

Rows = Sequence[Mapping[str, Any]]
_CLINICAL = ("auc", "sensitivity", "specificity")


class Result(dict[str, Any]):
    """The dictionary that a command prints with `--json`. It shows itself as its table.

    Args:
        values: The keys and values of the dictionary.
        header: The columns of the main table, for when it has no row to show them.
        tables: The rows of each table by name, the main one first.

    Example:
        >>> result = predict("model", "night.wav")
        >>> result.to_frame()  # a DataFrame of result["predictions"]
        >>> result.to_frame("skipped")
    """

    def __init__(
        self, values: Mapping[str, Any], header: Sequence[str] = (), /, **tables: Rows
    ) -> None:
        super().__init__(values)
        self._header = list(header)
        self._tables = tables

    def to_frame(self, name: str | None = None) -> "pd.DataFrame":
        """Returns the main table as a DataFrame, or the one with this name."""
        import pandas as pd

        lists = {key: value for key, value in self.items() if _is_table(value)}
        tables = lists | self._tables
        main = next(iter(self._tables))
        name = name or main
        if name not in tables:
            raise unknown("table", str(name), tables)
        if name == main and not tables[name]:
            return pd.DataFrame(columns=self._header)
        return pd.DataFrame(list(tables[name]))

    def _beside_the_table(self) -> str:
        """Returns a line on the other tables, so that nothing that was skipped goes unseen."""
        main = next(iter(self._tables))
        others = [
            f"{key} ({len(value)})"
            for key, value in (self | self._tables).items()
            if key != main and _is_table(value) and value
        ]
        return "to_frame() returns this table." + (
            f" Others: {', '.join(others)}." if others else ""
        )

    def __repr__(self) -> str:
        try:
            return f"{self.to_frame()!r}\n{self._beside_the_table()}"
        except ImportError:  # the monitor's small install has no pandas
            return super().__repr__()

    def _repr_pretty_(self, printer: Any, is_cycle: bool) -> None:
        printer.text(repr(self))

    def _repr_html_(self) -> str:
        return f"{self.to_frame()._repr_html_()}<p>{self._beside_the_table()}</p>"


def _is_table(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(row, dict) for row in value)


def score_columns(score: Mapping[str, Any] | None) -> dict[str, Any]:
    """Returns a score as cells of a row, with its 95% interval in `low` and `high`."""
    score = score or {}
    low, high = score.get("interval") or (None, None)
    cells = {
        "balanced_accuracy": score.get("balanced_accuracy"),
        "low": low,
        "high": high,
        "unit": score.get("unit"),
        "majority_baseline": score.get("majority_baseline", {}).get("balanced_accuracy"),
        "test_infants": score.get("infants"),
    }
    for name in _CLINICAL:
        if name in score:
            low, high = score[f"{name}_interval"]
            cells |= {name: score[name], f"{name}_low": low, f"{name}_high": high}
    if "withheld" in score:
        cells["withheld"] = score["withheld"]
    return cells


def with_score_columns(row: Mapping[str, Any]) -> dict[str, Any]:
    """Returns a row whose `score` is spread over columns."""
    others = {key: value for key, value in row.items() if key != "score"}
    return others | score_columns(row["score"])
