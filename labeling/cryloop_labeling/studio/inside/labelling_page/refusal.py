"""The error that the page shows to the annotator."""

from http import HTTPStatus


class Refusal(Exception):
    """A request that can never succeed, so the page shows the reason and does not try again."""

    def __init__(self, reason: str, status: HTTPStatus = HTTPStatus.BAD_REQUEST) -> None:
        super().__init__(reason)
        self.status = status
