"""The tiny server over HTTP, with an OAuth authorisation server beside it."""

import base64
import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

from tests.app.features.mcp.tiny import Tiny


class Site(ThreadingHTTPServer):
    def __init__(self, *, needs_token=False, tls=None, events=False, stalls=""):
        super().__init__(("127.0.0.1", 0), Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.origin = f"http{'s' if tls else ''}://127.0.0.1:{self.server_port}"
        self.url = f"{self.origin}/mcp"
        self.needs_token, self.events, self.stalls = needs_token, events, stalls
        self.tiny = Tiny(lambda message: None)
        self.session = "first"
        self.access_token = self.refresh_token = None
        self.grants, self.clients, self.asked, self.headers = [], [], {}, {}
        self.closing = threading.Event()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self.shutdown()
        self.server_close()


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        """Quiet."""

    def reply(self, status, body=None, **headers):
        data = body if isinstance(body, bytes) else json.dumps(body).encode() if body else b""
        self.send_response(status)
        for name, value in {"content_type": "application/json", **headers}.items():
            self.send_header(name.replace("_", "-"), value)
        self.send_header("content-length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def do_GET(self):
        site, url = self.server, urlsplit(self.path)
        if site.stalls and site.stalls in url.path:
            site.closing.wait()
        elif url.path.startswith("/.well-known/oauth-protected-resource"):
            self.reply(200, {"resource": site.url, "authorization_servers": [site.origin]})
        elif url.path == "/.well-known/oauth-authorization-server":
            metadata = {
                "issuer": site.origin,
                "authorization_endpoint": f"{site.origin}/authorize",
                "token_endpoint": f"{site.origin}/token",
                "registration_endpoint": f"{site.origin}/register",
                "response_types_supported": ["code"],
                "code_challenge_methods_supported": ["S256"],
            }
            self.reply(200, metadata)
        elif url.path == "/authorize":
            site.asked = dict(parse_qsl(url.query))
            query = urlencode({"code": "the-code", "state": site.asked["state"]})
            self.reply(302, location=f"{site.asked['redirect_uri']}?{query}")
        else:
            self.reply(405)

    def do_DELETE(self):
        self.reply(204)

    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"]))
        if self.path == "/register":
            self.reply(201, {**json.loads(body), "client_id": "registered"})
        elif self.path == "/token":
            self.issue_tokens(dict(parse_qsl(body.decode())))
        elif self.path == "/mcp":
            self.serve_mcp(json.loads(body))
        else:
            self.reply(404)

    def issue_tokens(self, form):
        site = self.server
        if form["grant_type"] == "authorization_code":
            digest = hashlib.sha256(form["code_verifier"].encode()).digest()
            proof = base64.urlsafe_b64encode(digest).rstrip(b"=").decode()
            is_valid = (form["code"], proof) == ("the-code", site.asked["code_challenge"])
        else:
            is_valid = form["refresh_token"] == site.refresh_token
        if not is_valid:
            return self.reply(400, {"error": "invalid_grant"})
        site.grants.append(form["grant_type"])
        site.clients.append(form["client_id"])
        site.access_token, site.refresh_token = (f"{kind}-{len(site.grants)}" for kind in "ar")
        tokens = {"access_token": site.access_token, "refresh_token": site.refresh_token}
        return self.reply(200, {**tokens, "token_type": "Bearer", "expires_in": 3600})

    def serve_mcp(self, message):
        site = self.server
        site.headers = self.headers
        if site.needs_token and self.headers["authorization"] != f"Bearer {site.access_token}":
            place = f"{site.origin}/.well-known/oauth-protected-resource/mcp"
            return self.reply(401, www_authenticate=f'Bearer resource_metadata="{place}"')
        if self.headers.get("mcp-session-id", site.session) != site.session:
            return self.reply(404)
        if not (answer := site.tiny.answer(message)):
            return None if "id" in message else self.reply(202)  # None hangs up
        data = json.dumps({"jsonrpc": "2.0", **answer}).encode()
        if site.events:
            event = b"event: message\r\ndata: %s\r\n\r\n" % data
            return self.reply(200, event, content_type="text/event-stream")
        return self.reply(200, data, mcp_session_id=site.session)
