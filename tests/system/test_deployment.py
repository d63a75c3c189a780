"""The compose file's services, on real PostgreSQL, Redis, Caddy and an S3-compatible server."""

import re
import shutil
import subprocess
import tempfile
import time
from datetime import date
from pathlib import Path
from types import SimpleNamespace

import pytest
import redis
import requests
from prometheus_client.parser import text_string_to_metric_families

from analysis.simulation.dicom import dicom_zip
from tests.server import free_port, wait_until
from tests.system.compose import DOCKER, Stack, compose_config, configured, resolved
from tests.system.servers import postgresql, postgresql_programs, s3_server
from tests.system.visitor import PASSWORD
from tests.web.cast import ball_volume, line_across

pytestmark = pytest.mark.skipif(
    not (all(map(shutil.which, ("caddy", "docker-compose", "redis-server"))) and postgresql_programs()),
    reason="Caddy, Compose, PostgreSQL or Redis is not installed",
)

SECRETS = ("TRIALWEB_SECRET_KEY", "TRIALWEB_METRICS_TOKEN", "POSTGRES_PASSWORD", "REDIS_PASSWORD")
WORKERS = ("short-worker", "long-worker", "long-worker.2")
OURS = ("web", "sweep", *WORKERS)
DIAMETERS = {"Zebedee-1": 20, "Zebedee-2": 28}


class Browser(requests.Session):
    def __init__(self, stack):
        super().__init__()
        self.url, self.trust_env = f"https://{stack.host}", False
        self.verify = str(stack.folder / "proxy/caddy/pki/authorities/local/root.crt")
        self.headers["Origin"] = self.url

    def is_answered(self):
        try:
            return self.get(f"{self.url}/healthz").ok
        except OSError:
            return False

    def api(self, method, path, **options):
        token = {"X-CSRFToken": self.cookies["csrftoken"]}
        response = self.request(method, f"{self.url}/api/v1/trials{path}", headers=token, **options)
        assert response.ok, response.text
        return response.json()

    def wait_for_jobs(self):
        def finished():
            time.sleep(0.2)
            jobs = self.api("GET", "/1/jobs")["items"]
            assert not [job["message"] for job in jobs if job["state"] == "failed"]
            return all(job["state"] == "succeeded" for job in jobs)

        wait_until(finished, 120, "the jobs")


def start(stack):
    stack.start_redis()
    stack.start_proxy()
    for name in OURS:
        stack.start(name)
    assert not stack.is_healthy("sweep")
    assert stack.start("migrate").wait(120) == 0, stack.log("migrate")
    for name in ("redis", *OURS):
        wait_until(lambda name=name: stack.is_healthy(name) or time.sleep(0.4), 120, name)
    with redis.Redis.from_url(stack.local(stack.variables["TRIALWEB_BROKER_URL"])) as broker:
        wait_until(lambda: broker.info()["blocked_clients"] == len(WORKERS), 60, "every worker to listen")


def read_a_trial(browser):
    browser.api("POST", "", json={"name": "One"})
    visits = {}
    for code, diameter in DIAMETERS.items():
        patient = browser.api("POST", "/1/records/patients", json={"code": code})["id"]
        baseline = {"name": "Baseline", "kind": "baseline", "date": "2025-02-24"}
        visit = browser.api("POST", f"/1/records/patients/{patient}/timepoints", json=baseline)["id"]
        study = dicom_zip(ball_volume(diameter), patient_id=code, study_date=date(2025, 2, 24))
        browser.api("POST", f"/1/records/timepoints/{visit}/studies", files={"file": (f"{code}.zip", study)})
        visits[visit] = diameter
    browser.wait_for_jobs()
    for scan in browser.api("GET", "/1/records/scans")["items"]:
        browser.api("POST", f"/1/records/scans/{scan['id']}/phase", json={"phase": "portal-venous"})
        line = line_across(visits[scan["timepoint"]])
        lesion = {"role": "target", "organ": "Liver", "scan": scan["id"], "long_axis": line}
        browser.api("POST", f"/1/records/timepoints/{scan['timepoint']}/lesions", json=lesion)
    browser.wait_for_jobs()
    return {code: browser.api("GET", f"/1/features?patient={code}")["items"] for code in DIAMETERS}


@pytest.fixture(scope="module")
def deployed():
    with (
        tempfile.TemporaryDirectory(prefix="trialweb-system-") as name,
        postgresql() as database,
        s3_server() as storage,
        Stack(Path(name), database, **storage) as stack,
        Browser(stack) as browser,
    ):
        start(stack)
        wait_until(browser.is_answered, 30, "the proxy")
        link = stack.run("web", "trialweb", "first-account").stdout.strip()
        token = re.search(r'name="csrfmiddlewaretoken" value="(\w+)"', browser.get(link).text)[1]
        account = {"username": "owner", "password1": PASSWORD, "password2": PASSWORD}
        assert browser.post(link, account | {"csrfmiddlewaretoken": token}).history
        yield SimpleNamespace(stack=stack, browser=browser, link=link, features=read_a_trial(browser))


def test_workers_that_share_no_disk_finish_a_trial_together(deployed):
    stack = deployed.stack
    done = {
        name: {line["kind"] for line in stack.lines(name) if line.get("outcome") == "done"}
        for name in (*WORKERS, "sweep")
    }
    assert done["short-worker"] == {"segment"} and not done["sweep"]
    assert "intake" in done["long-worker"] & done["long-worker.2"]
    assert "features" in done["long-worker"] | done["long-worker.2"]
    for code, diameter in DIAMETERS.items():
        ratio = next(
            row["value"]
            for row in deployed.features[code]
            if re.search("(?i)surface.*volume", row["feature"])
        )
        # A ball's surface over its volume. Voxels 3 mm thick add some surface.
        assert ratio == pytest.approx(6 / diameter, rel=0.25)
    assert {path.name for path in stack.folder.glob("*/data/*")} <= {"tmp", "cache"}


def test_djangos_deployment_checks_are_clean(deployed):
    result = deployed.stack.run("web", "trialweb", "check", "--deploy", "--fail-level", "WARNING")
    assert result.stdout == "System check identified no issues (0 silenced).\n", result.stderr
    headers = deployed.browser.get(deployed.browser.url).headers
    assert headers["Strict-Transport-Security"].startswith("max-age=31536000")


def test_metrics_need_the_token_and_the_private_port(deployed):
    stack, browser = deployed.stack, deployed.browser
    private = f"http://127.0.0.1:{stack.ports['metrics']}"
    token = {"Authorization": f"Bearer {stack.variables['TRIALWEB_METRICS_TOKEN']}"}
    assert browser.get(f"{browser.url}/metrics", headers=token).status_code == 404
    statuses = [browser.get(private + path).status_code for path in ("/metrics", "/healthz", "/")]
    assert statuses == [401, 200, 404]
    families = text_string_to_metric_families(browser.get(f"{private}/metrics", headers=token).text)
    done = next(each for each in families if each.name == "trialweb_jobs_succeeded")
    assert ({"queue": "short", "kind": "segment"}, 2) in [(each.labels, each.value) for each in done.samples]


def test_the_proxy_passes_a_large_body_only_from_someone_signed_in(deployed):
    """The web server itself answers 404 at both addresses, to anyone."""
    owner, large = deployed.browser, bytes(1_000_000)
    api, page = f"{owner.url}/api/nothing?limit=0", f"{owner.url}/nothing"
    token = owner.api("POST", "/1/tokens", json={"name": "EDC", "days": 1})["token"]
    assert owner.post(page, large).status_code == 404
    with Browser(deployed.stack) as other:
        as_curl = {"Authorization": f"Bearer {token}", "Expect": "100-continue"}
        assert other.post(api, large, headers=as_curl, timeout=30).status_code == 404
        assert other.post(api, large[1:]).status_code == 404
        for address, status in [(api, 401), (page, 302)]:
            request = requests.Request("POST", address, {"Authorization": "Bearer made-up"}).prepare()
            # Only announced: the answer must come before the body does.
            request.headers["Content-Length"] = "1000000"
            assert other.send(request, timeout=30, allow_redirects=False).status_code == status


def test_the_hosts_outgoing_proxy_is_not_used_within_the_stack(deployed, monkeypatch):
    monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{free_port()}")
    monkeypatch.setenv("no_proxy", "")
    assert deployed.stack.is_healthy("web")
    assert deployed.stack.services["proxy"]["environment"]["NO_PROXY"] == "web"


def test_redis_needs_its_password(deployed):
    client = redis.Redis("127.0.0.1", int(deployed.stack.ports["redis"]))
    with client, pytest.raises(redis.AuthenticationError):
        client.ping()


def test_each_service_has_a_health_check_and_only_the_proxy_has_ports(deployed):
    services = deployed.stack.services
    assert [name for name in services if "healthcheck" not in services[name]] == ["migrate"]
    assert [name for name in services if "ports" in services[name]] == ["proxy"]
    assert re.findall("^USER (.*)", (DOCKER / "Dockerfile").read_text(), re.MULTILINE) == ["10001:10001"]


def test_no_log_holds_a_code_or_secret_even_when_the_web_server_is_down(deployed):
    """Last of those that use the stack, since it stops the web server."""
    stack, browser = deployed.stack, deployed.browser
    stack.processes["web"].terminate()
    assert stack.processes["web"].wait(30) == 0
    response = browser.get(f"{deployed.link}?patient=Zebedee-1", headers={"Referer": deployed.link})
    assert response.status_code == 502
    wait_until(lambda: '"status":502' in stack.log("proxy"), 10, "the proxy's error")
    logs = "".join(map(stack.log, stack.processes))
    hidden = ["Zebedee", deployed.link.split("/")[-2], PASSWORD, *(stack.variables[name] for name in SECRETS)]
    assert [each for each in hidden if each in logs] == []
    assert {line["level"] for name in OURS for line in stack.lines(name)} <= {"INFO", "WARNING"}
    assert "accounts/first/<str:secret>/" in [line.get("route") for line in stack.lines("web")]


@pytest.mark.parametrize("secret", SECRETS)
def test_compose_refuses_to_start_without_a_secret(folder, secret):
    file = configured(folder) / ".env"
    file.write_text(re.sub(f"{secret}=.*", f"{secret}=", file.read_text()))
    result = compose_config(file.parent)
    assert result.returncode != 0 and "run make-env.sh" in result.stderr


def test_secrets_are_new_private_and_never_replaced(folder):
    one, two = (configured(folder / name) for name in ("one", "two"))
    before = (one / ".env").read_text()
    assert len(set(re.findall("=([0-9a-f]{64})\n", before + (two / ".env").read_text()))) == 2 * len(SECRETS)
    assert (one / ".env").stat().st_mode & 0o777 == 0o600
    assert subprocess.run([one / "make-env.sh", "other.example", "internal"], capture_output=True).returncode
    assert (one / ".env").read_text() == before
    assert "TRIALWEB_STORAGE_URL" not in resolved(one)["web"]["environment"]
