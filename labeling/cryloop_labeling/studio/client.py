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

from cryloop_labeling.studio.remote import RemoteProject, RemoteTask
from cryloop_labeling.studio.server import TOKEN_VARIABLE, Access
from cryloop_platform.errors import UserError

MODEL_VERSION = "cryloop"  # of the predictions that hold a task's place and proposed regions
IN_IMPORT_ORDER = "Sequential sampling"  # every other setting turns random with two annotators
# The SDK would send a failed import again, and Label Studio would take it twice.
_ONCE = {"max_retries": 0}
_NO_SUCH_UPLOAD = (404, 500)  # with its file gone, and with its record gone
_PAGE = 1000  # items asked for at once
_TIMEOUT_S = 120
_TASK_FIELDS = (  # the list applies to the annotations inside a task too
    "id,data,meta,overlap,is_labeled,annotations,"
    "result,completed_by,updated_by,was_cancelled,parent_prediction,lead_time,created_at,updated_at"
)
_REMOVED = "Deleted"  # what Label Studio lists as the address of anyone who was removed


class StudioDown(UserError):
    """A failure that may mend itself, so that the loop waits and tries again."""


class Client:
    """A connection to one Label Studio. Make calls inside `explained`."""

    def __init__(self, access: Access) -> None:
        self.access = access
        # A proxy from the environment must not see patients' audio on its way to loopback.
        is_local = urlsplit(access.url).hostname in ("127.0.0.1", "localhost", "::1")
        connection = httpx.Client(
            timeout=_TIMEOUT_S, trust_env=not is_local, event_hooks={"response": [self._check]}
        )
        with self.explained():  # the SDK refuses an expired token at once
            self.sdk = LabelStudio(
                base_url=access.url, api_key=access.token, httpx_client=connection
            )

    def _check(self, response: httpx.Response) -> None:
        """Refuses a reply that is not from Label Studio's API, before the SDK tries to parse it."""
        server, status = self.access.url, response.status_code
        if response.has_redirect_location:
            # The query of a login page's address may hold secrets.
            target = response.url.join(response.headers["location"]).copy_with(query=None)
            raise UserError(
                f"{server} redirects to {target}. Set studio.url to the address at which "
                "Label Studio itself answers, with no other login in front of /api/."
            )
        if status == httpx.codes.NO_CONTENT or "json" in response.headers.get("content-type", ""):
            return
        if response.is_server_error or status == httpx.codes.TOO_MANY_REQUESTS:
            raise StudioDown(f"Label Studio at {server} failed with status {status}.")
        raise UserError(
            f"{server} answers with a web page (status {status}) in place of Label Studio's API. "
            "Check studio.url, and that any proxy lets /api/ and its uploads through."
        )

    @contextmanager
    def explained(self) -> Iterator[None]:
        """Turns failed calls into a `UserError`, which is a `StudioDown` if waiting may help."""
        try:
            yield
        except httpx.UnsupportedProtocol as error:
            raise UserError("studio.url must start with https:// or http://.") from error
        except (httpx.RequestError, json.JSONDecodeError) as error:
            raise StudioDown(
                f"Label Studio at {self.access.public_url} does not answer ({error})."
            ) from error
        except ApiError as error:
            if error.status_code in (401, 403):
                raise UserError(
                    "Label Studio rejects cryloop's token, which may have expired. Copy the lead's "
                    f"from Account & Settings to {self.access.login_file or TOKEN_VARIABLE}."
                ) from error
            raise StudioDown(
                f"Label Studio failed with status {error.status_code}: {str(error.body)[:200]}"
            ) from error

    def _request(self, method: str, path: str, **options: Any) -> httpx.Response:
        """Calls the API past the SDK, which lacks uploads and cuts lists short at any 404."""
        response = self.sdk._client_wrapper.httpx_client.request(
            path, method=method, request_options=_ONCE, **options
        )
        if not response.is_success:
            raise ApiError(status_code=response.status_code, body=response.text)
        return response

    def _get(self, path: str, **query: object) -> Any:
        return self._request("GET", path, params=query).json()

    def _pages(self, path: str, items: str, total: str, **query: object) -> Iterator[Any]:
        seen = 0
        for page in itertools.count(1):
            reply = self._get(path, **query, page=page, page_size=_PAGE)
            yield from reply[items]
            seen += len(reply[items])
            if seen >= reply[total] or not reply[items]:
                return

    def has_roles(self) -> bool:
        """Whether this is a server that cryloop runs, with roles and the labelling page."""
        with self.explained():
            return "Cryloop-Roles" in self._request("GET", "api/current-user/whoami").headers

    def projects(self) -> list[RemoteProject]:
        """Every project on the server."""
        fields = ",".join(RemoteProject.__annotations__)
        return list(self._pages("api/projects/", "results", "count", include=fields))

    def create_project(
        self, title: str, description: str, config: str, shows_proposals: bool
    ) -> int:
        """Makes a project and returns its id."""
        return self.sdk.projects.create(
            title=title[:50],
            description=description,
            label_config=config,
            sampling=IN_IMPORT_ORDER,
            model_version=MODEL_VERSION,
            show_collab_predictions=shows_proposals,
            enable_empty_annotation=False,
            request_options=_ONCE,
        ).id

    def update_project(self, project: int, **fields: object) -> None:
        """Changes the named fields of a project."""
        self._request("PATCH", f"api/projects/{project}/", json=fields)

    def update_config(self, project: int, config: str) -> None:
        """Replaces a project's labelling config."""
        self.update_project(project, label_config=config)

    def tasks(self, project: int, since: datetime | None = None) -> list[RemoteTask]:
        """A project's tasks with their annotations: all, or those changed after `since`."""
        query: dict[str, object] = {"project": project, "fields": "all", "resolve_uri": "false"}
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
        return list(self._pages("api/tasks/", "tasks", "total", include=_TASK_FIELDS, **query))

    def upload(self, project: int, files: Mapping[str, bytes]) -> dict[str, str]:
        """Uploads WAV files by name, and returns the address of each, which needs a login."""
        parts = {name: (name, content, "audio/wav") for name, content in files.items()}
        reply = self._request(
            "POST",
            f"api/projects/{project}/import",
            params={"commit_to_project": "false"},
            files=parts,
        )
        ids = str(reply.json()["file_upload_ids"])
        stored = [row["file"] for row in self._get(f"api/projects/{project}/file-uploads", ids=ids)]
        return {
            name: next(f"/data/{path}" for path in stored if path.endswith(name)) for name in files
        }

    def delete_uploads(self, project: int, keys: Sequence[str]) -> None:
        """Deletes the uploads with one of `keys` in their name. It finds only this account's."""
        for upload in self._get(f"api/projects/{project}/file-uploads", all="true"):
            if any(key in upload["file"] for key in keys):
                self._request("DELETE", f"api/import/file-upload/{upload['id']}")

    def may_serve(self, address: str) -> bool:
        """Returns False only if the upload at an address is known to be gone."""
        try:
            self._request("GET", address.lstrip("/"), headers={"Range": "bytes=0-0"})
        except ApiError as error:
            return error.status_code not in _NO_SUCH_UPLOAD
        return True

    def import_tasks(self, project: int, tasks: Sequence[Mapping[str, Any]]) -> list[int]:
        """Adds tasks, and returns their ids in the same order."""
        return self.sdk.projects.import_tasks(
            id=project, request=tasks, return_task_ids=True, request_options=_ONCE
        ).task_ids

    def update_task(self, task: int, **fields: object) -> None:
        """Changes the named fields of a task."""
        self._request("PATCH", f"api/tasks/{task}/", json=fields)

    def delete_task(self, task: int) -> None:
        """Deletes a task with its annotations."""
        self._request("DELETE", f"api/tasks/{task}/")

    def delete_tasks(self, project: int, tasks: Sequence[int]) -> None:
        """Deletes many tasks of a project in one call."""
        if tasks:  # Label Studio reads an empty selection as all tasks
            self._request(
                "POST",
                "api/dm/actions",
                params={"id": "delete_tasks", "project": project},
                json={"selectedItems": {"all": False, "included": list(tasks)}},
            )

    def members(self) -> dict[int, str]:
        """By user id, the address of everyone who has an account and was not removed."""
        users = self._get("api/users/")
        return {user["id"]: user["email"] for user in users if user["email"] != _REMOVED}

    def lead(self) -> str:
        """The address of the account whose token cryloop uses."""
        return self._get("api/current-user/whoami")["email"]

    def invitation(self, email: str | None = None) -> str:
        """The link to sign up with. With roles, an `email` that has an account gets its own."""
        with self.explained():
            token = self._get("api/invite", email=email)["token"]
        return f"{self.access.public_url}/user/signup/?token={token}"

    def void_invitations(self) -> None:
        """Replaces the link to sign up with, which ends all personal links too."""
        with self.explained():
            self._request("POST", "api/invite/reset-token")

    def remove(self, user: int) -> None:
        """Voids the invitation, and then takes a user off the team."""
        organization = self._get("api/current-user/whoami")["active_organization"]
        self.void_invitations()
        self._request("DELETE", f"api/organizations/{organization}/memberships/{user}/")
