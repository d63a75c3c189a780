"""A signed-in visitor without a browser, for timing the server."""

import json
import re
import time
from typing import Any
from urllib.parse import urlencode
from urllib.request import HTTPCookieProcessor, build_opener


class Session:
    def __init__(self, url: str) -> None:
        self.url, self.opener = url, build_opener(HTTPCookieProcessor())
        self.form = self.read("/accounts/login/").decode()

    def sign_in(self, username: str, password: str) -> None:
        token = re.findall(r'name="csrfmiddlewaretoken" value="(\w+)"', self.form)[0]
        values = {"username": username, "password": password, "csrfmiddlewaretoken": token}
        self.read("/accounts/login/", urlencode(values).encode())

    def read(self, path: str, body: bytes | None = None) -> bytes:
        with self.opener.open(self.url + path, body) as response:
            return response.read()

    def json(self, path: str) -> Any:
        return json.loads(self.read(path))

    def seconds(self, path: str) -> float:
        started = time.perf_counter()
        self.read(path)
        return time.perf_counter() - started


def tab_pages(session: Session) -> list[str]:
    """The pages that the first trial's navigation reaches."""
    tabs = re.findall(r'<nav class="tabs".*?</nav>', session.read("/trials/1/").decode(), re.DOTALL)[0]
    return re.findall(r'href="(/[^"]+)"', tabs)
