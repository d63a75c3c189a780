"""A small OpenID Connect provider on loopback, at which whoever `claims` describes is signed in."""

import base64
import hashlib
import json
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

import jwt

CLIENT, SECRET = "trialweb", "a client secret that only the tests know"


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        issuer, address = self.server.issuer, urlsplit(self.path)
        if address.path == "/authorize":
            self.server.asked = asked = dict(parse_qsl(address.query))
            back = f"{asked['redirect_uri']}?{urlencode({'code': 'granted', 'state': asked['state']})}"
            return self.answer(302, {}, Location=back)
        paths = {"authorization_endpoint": "/authorize", "token_endpoint": "/token", "jwks_uri": "/keys"}
        return self.answer(200, {"issuer": issuer} | {name: issuer + path for name, path in paths.items()})

    def do_POST(self):
        sent = dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode()))
        proof = base64.urlsafe_b64encode(hashlib.sha256(sent["code_verifier"].encode()).digest())
        if (sent["client_secret"], proof.decode().rstrip("=")) != (
            SECRET,
            self.server.asked["code_challenge"],
        ):
            return self.answer(400, {"error": "invalid_grant"})
        claims = {"iss": self.server.issuer, "aud": CLIENT, "exp": time.time() + 60}
        if "max_age" in self.server.asked:
            claims["auth_time"] = int(time.time())
        claims |= self.server.claims
        return self.answer(200, {"access_token": "opaque", "id_token": jwt.encode(claims, SECRET)})

    def answer(self, status, body, **headers):
        self.send_response(status)
        for name, value in (headers | {"Content-Type": "application/json"}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *arguments):
        pass


@contextmanager
def running_provider():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.issuer, server.claims = f"http://127.0.0.1:{server.server_port}", {"sub": "subject-1"}
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
