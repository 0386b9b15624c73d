"""The page's routes, ahead of Label Studio's own."""

from pathlib import Path

from django.urls import include, path, re_path
from django.views.decorators.cache import never_cache
from django.views.static import serve

from . import views

_SCRIPTS = Path(__file__).parent / "scripts"

urlpatterns = [
    path("cryloop/", views.page),
    path("cryloop/<int:project_id>/", views.page, name="cryloop-page"),
    path("cryloop/api/<int:project_id>/next", views.next_tasks),
    path("cryloop/api/<int:project_id>/answers", views.answers),
    path("cryloop/api/<int:project_id>/sound/<ticket>", views.sound),
    path("cryloop/scripts/<str:path>", never_cache(serve), {"document_root": _SCRIPTS}),
    re_path(r"^projects/(?P<pk>\d+)/data/?$", views.table_or_page),
    path("", include("core.urls")),
]
