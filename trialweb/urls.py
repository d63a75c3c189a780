from django.urls import include, path, re_path

from trialweb.api.routes import api_urls, no_such_route
from trialweb.server.health import healthz
from trialweb.server.metrics import metrics

handler400 = "trialweb.server.oversized.bad_request"
handler500 = "trialweb.server.outages.server_error"
urlpatterns = [
    path("healthz", healthz),
    path("metrics", metrics),
    path("api/v1/", no_such_route),
    path("api/v1/", api_urls()),
    re_path("^api/", no_such_route),
    path("", include("trialweb.dashboard.urls")),
]
