"""A fake OpenID Connect provider. It checks the client's secret and PKCE without Authlib."""

import base64
import hashlib
import json
import secrets
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

from joserfc import jwt
from joserfc.jwk import RSAKey

CLIENT_ID, CLIENT_SECRET = "codalta", "secret-of-the-tests"


def new_key():
    return RSAKey.generate_key(2048)


class FakeProvider:
    def __init__(self):
        self._key, self._grants = new_key(), {}
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.fake = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def authorise(self, address, key=None, **claims):
        """Sign in whoever was sent to `address`, and give the address that they are sent back to."""
        assert address.startswith(f"{self.url}/authorize?")
        asked = dict(parse_qsl(urlsplit(address).query))
        assert "openid" in asked["scope"].split()
        now, code = int(time.time()), secrets.token_hex()
        standard = {"iss": self.url, "sub": "u1", "aud": CLIENT_ID, "iat": now, "exp": now + 600}
        claims = standard | {"nonce": asked["nonce"]} | claims
        self._grants[code] = asked, jwt.encode({"alg": "RS256", "kid": "1"}, claims, key or self._key)
        return f"{asked['redirect_uri']}?{urlencode({'code': code, 'state': asked['state']})}"

    def answer(self, path, headers, form):
        if path == "/.well-known/openid-configuration":
            addresses = {"authorization_endpoint": "authorize", "token_endpoint": "token", "jwks_uri": "keys"}
            about = {"issuer": self.url, "id_token_signing_alg_values_supported": ["RS256"]}
            return 200, about | {name: f"{self.url}/{end}" for name, end in addresses.items()}
        if path == "/keys":
            return 200, {"keys": [self._key.as_dict(private=False) | {"kid": "1"}]}
        if headers["Authorization"] != f"Basic {base64.b64encode(f'{CLIENT_ID}:{CLIENT_SECRET}'.encode()).decode()}":
            return 401, {"error": "invalid_client"}
        asked, id_token = self._grants.pop(form["code"], ({}, None))
        challenge = base64.urlsafe_b64encode(hashlib.sha256(form["code_verifier"].encode()).digest()).rstrip(b"=")
        if (asked.get("code_challenge"), asked.get("redirect_uri")) != (challenge.decode(), form["redirect_uri"]):
            return 400, {"error": "invalid_grant"}
        return 200, {"access_token": "unused", "token_type": "Bearer", "id_token": id_token}


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        form = dict(parse_qsl(self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()))
        status, body = self.server.fake.answer(self.path, self.headers, form)
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def do_POST(self):
        self.do_GET()

    def log_message(self, *_):
        pass
