"""The calls to Label Studio that cryloop makes, with failures turned into what to do about them."""

import itertools
import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import Any
from urllib.parse import urlsplit

import httpx
from label_studio_sdk import LabelStudio
from label_studio_sdk.core.api_error import ApiError

from cryloop_labeling.studio.server import TOKEN_VARIABLE, Access
from cryloop_platform.errors import UserError

# The SDK would send a failed import again, and Label Studio would take it twice.
_ONCE = {"max_retries": 0}
_PAGE = 1000
_TASK_FIELDS = (  # the list applies to the annotations inside a task too
    "id,data,meta,overlap,annotations,"
    "result,completed_by,updated_by,was_cancelled,parent_prediction,lead_time,created_at,updated_at"
)
MODEL_VERSION = "cryloop"  # tasks are ordered by their score only while this stays the same


class StudioDown(UserError):
    """May mend itself, so the loop waits and tries again."""


class Client:
    def __init__(self, access: Access) -> None:
        self.access = access
        # A proxy from the environment must not see patients' audio on its way to loopback.
        is_local = urlsplit(access.url).hostname in ("127.0.0.1", "localhost", "::1")
        self.sdk = LabelStudio(
            base_url=access.url,
            api_key=access.token,
            httpx_client=httpx.Client(timeout=120, trust_env=not is_local),
        )

    @contextmanager
    def explained(self) -> Iterator[None]:
        try:
            yield
        except httpx.TransportError as error:
            raise StudioDown(
                f"Label Studio at {self.access.public_url} does not answer ({error})."
            ) from error
        except ApiError as error:
            if error.status_code in (401, 403):
                fix = f"Copy the one under Account & Settings to {self.access.login_file or TOKEN_VARIABLE}."
                raise UserError(f"Label Studio rejects cryloop's token. {fix}") from error
            raise StudioDown(
                f"Label Studio failed with status {error.status_code}: {str(error.body)[:200]}"
            ) from error

    def _raw(self, method: str, path: str, **options: Any) -> Any:
        """For uploads, which the SDK lacks, and for lists, which it parses slowly and cuts short at any 404."""
        response = self.sdk._client_wrapper.httpx_client.request(
            path, method=method, request_options=_ONCE, **options
        )
        if not response.is_success:
            raise ApiError(status_code=response.status_code, body=response.text)
        return response.json() if response.content else None

    def has_roles(self) -> bool:
        """Whether this is a server that cryloop runs, with roles and the labelling page."""
        with self.explained():
            return (
                "Cryloop-Roles"
                in self.sdk._client_wrapper.httpx_client.request("health/", method="GET").headers
            )

    def projects(self) -> list[dict[str, Any]]:
        fields = "id,description,task_number,total_annotations_number,skipped_annotations_number"
        return list(self._pages("api/projects/", "results", "count", {"include": fields}))

    def _pages(
        self, path: str, items: str, total: str, query: Mapping[str, object]
    ) -> Iterator[dict[str, Any]]:
        seen = 0
        for page in itertools.count(1):
            reply = self._raw("GET", path, params={**query, "page": page, "page_size": _PAGE})
            yield from reply[items]
            seen += len(reply[items])
            if seen >= reply[total] or not reply[items]:
                return

    def create_project(
        self, title: str, description: str, config: str, shows_proposals: bool
    ) -> int:
        return self.sdk.projects.create(
            title=title[:50],
            description=description,
            label_config=config,
            sampling="Uncertainty sampling",
            model_version=MODEL_VERSION,
            show_collab_predictions=shows_proposals,
            enable_empty_annotation=False,
            request_options=_ONCE,
        ).id

    def update_config(self, project: int, config: str) -> None:
        self._raw("PATCH", f"api/projects/{project}/", json={"label_config": config})

    def tasks(self, project: int, since: datetime | None = None) -> list[dict[str, Any]]:
        query = {"project": project, "fields": "all", "include": _TASK_FIELDS}
        if since:
            # Any other way of writing the time gives a server error.
            changed = {
                "filter": "filter:tasks:updated_at",
                "operator": "greater",
                "type": "Datetime",
                "value": f"{since.astimezone(UTC):%Y-%m-%dT%H:%M:%S.%fZ}",
            }
            query["query"] = json.dumps(
                {"filters": {"conjunction": "and", "items": [changed]}, "ordering": ["tasks:id"]}
            )
        return list(self._pages("api/tasks/", "tasks", "total", query))

    def emails(self) -> dict[int, str]:
        return {user["id"]: user["email"] for user in self._raw("GET", "api/users/")}

    def upload(self, project: int, files: Mapping[str, bytes]) -> dict[str, str]:
        """Each file's address, which only a logged-in user can fetch."""
        parts = {name: (name, content, "audio/wav") for name, content in files.items()}
        ids = self._raw(
            "POST",
            f"api/projects/{project}/import",
            params={"commit_to_project": "false"},
            files=parts,
        )["file_upload_ids"]
        stored = [
            upload["file"]
            for upload in self._raw(
                "GET", f"api/projects/{project}/file-uploads", params={"ids": str(ids)}
            )
        ]
        return {
            name: next(f"/data/{path}" for path in stored if path.endswith(name)) for name in files
        }

    def delete_uploads(self, project: int, keys: Sequence[str]) -> None:
        for upload in self._raw(
            "GET", f"api/projects/{project}/file-uploads", params={"all": "true"}
        ):
            if any(key in upload["file"] for key in keys):
                self._raw("DELETE", f"api/import/file-upload/{upload['id']}")

    def import_tasks(self, project: int, tasks: Sequence[Mapping[str, Any]]) -> list[int]:
        return self.sdk.projects.import_tasks(
            id=project, request=tasks, return_task_ids=True, request_options=_ONCE
        ).task_ids

    def reopen(self, task: int, overlap: int) -> None:
        self._raw("PATCH", f"api/tasks/{task}/", json={"overlap": overlap, "is_labeled": False})

    def delete_task(self, task: int) -> None:
        self._raw("DELETE", f"api/tasks/{task}/")

    def invitation(self) -> str:
        with self.explained():
            return f"{self.access.public_url}/user/signup/?token={self._raw('GET', 'api/invite')['token']}"

    def remove(self, email: str) -> None:
        """Ends the account's access, and the old invitation with it."""
        with self.explained():
            users = {address.casefold(): user for user, address in self.emails().items()}
            me = self._raw("GET", "api/current-user/whoami")
            if users.get(email.casefold(), me["id"]) == me["id"]:
                raise UserError(f"{email} is no invited annotator of this Label Studio.")
            self._raw(
                "DELETE",
                f"api/organizations/{me['active_organization']}/memberships/{users[email.casefold()]}/",
            )
            self.sdk.organizations.reset_token()
