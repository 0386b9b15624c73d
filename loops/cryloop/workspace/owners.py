"""Whether a path in an exported table is a forgotten infant's, also after the audio was moved."""

from collections.abc import Iterable
from pathlib import Path

from cryloop.workspace.footprint import Footprint, as_word


class PathOwner:
    """Tells an infant's paths from those of the project's other recordings, `others`."""

    def __init__(self, infant: Footprint, others: Iterable[Path]) -> None:
        others = set(others) - infant.paths
        self._own_endings = _endings(infant.paths)
        self._other_endings = _endings(others)
        # An id such as 1 is a word in everybody's paths, and so proves nothing.
        all_others = "\n".join(map(str, others))
        words = map(as_word, infant.identifiers)
        self._names = [word for word in words if not word.search(all_others)]

    def is_infants(self, path: Path) -> bool | None:
        """Returns whether a path is the infant's, or None if its file is gone and nothing tells."""
        parts = path.absolute().parts
        if parts in self._own_endings or parts in self._other_endings:
            return parts in self._own_endings
        if any(name.search(str(path)) for name in self._names):
            return True
        is_gone = not path.exists()
        # A move keeps the end of a path. Of a file that is still there, the name alone is no sign.
        for length in range(len(parts), 0 if is_gone else 1, -1):
            ending = parts[-length:]
            is_own, is_others = ending in self._own_endings, ending in self._other_endings
            if is_own != is_others:
                return is_own
        return None if is_gone else False


def _endings(paths: Iterable[Path]) -> set[tuple[str, ...]]:
    return {path.parts[start:] for path in paths for start in range(len(path.parts))}
