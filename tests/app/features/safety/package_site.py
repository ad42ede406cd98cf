"""One tiny package for each package manager, served over HTTPS in a network of its own.

`run_isolated` starts this module there. It serves, runs an unattended turn and prints the outcome.
"""

import base64
import hashlib
import io
import json
import os
import ssl
import subprocess
import sys
import tarfile
import threading
import zipfile
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import trio

from oven.testing import ScriptedProvider, call
from oven_app import open_app
from tests.helpers import git, make_repository, results, write

HOST = "packages.test"
URL = f"https://{HOST}"
_ENTER = 'ip link set lo up && mount --bind "$0" /etc/hosts && exec "$@"'
_CERTIFICATES = f"""
new='openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2'
$new -subj /CN=ca -keyout ca.key -out "$0" -addext keyUsage=keyCertSign
$new -subj /CN={HOST} -keyout key.pem -out site.pem -CA "$0" -CAkey ca.key \
  -addext subjectAltName=DNS:{HOST} -addext basicConstraints=CA:FALSE
"""


def can_isolate():
    probe = ["unshare", "-rnm", "sh", "-c", "ip link set lo up && openssl version"]
    return subprocess.run(["env", *probe], capture_output=True).returncode == 0


def build_site(folder, authority):
    """`authority` gets the certificate that clients must trust."""
    write(folder / "hosts", f"127.0.0.1 localhost {HOST}\n")
    authority.parent.mkdir(parents=True, exist_ok=True)
    subprocess.run(["sh", "-ec", _CERTIFICATES, authority], cwd=folder, check=True)
    about = "tiny-1.0.dist-info"
    wheel = {"tiny.py": "ANSWER = 42\n", f"{about}/RECORD": ""}
    wheel[f"{about}/METADATA"] = "Metadata-Version: 2.1\nName: tiny\nVersion: 1.0\n"
    wheel[f"{about}/WHEEL"] = "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
    _zip(folder / "simple/tiny/tiny-1.0-py3-none-any.whl", wheel)

    version = {"name": "tiny", "version": "1.0.0"}
    files = {"package/package.json": json.dumps(version), "package/index.js": "exports.answer = 42"}
    digest = base64.b64encode(hashlib.sha512(_tar(folder / "npm/tiny.tgz", files)).digest())
    dist = {"tarball": f"{URL}/npm/tiny.tgz", "integrity": f"sha512-{digest.decode()}"}
    listing = {"name": "tiny", "dist-tags": {"latest": "1.0.0"}}
    listing |= {"versions": {"1.0.0": version | {"dist": dist}}}
    write(folder / "npm/tiny", json.dumps(listing | {"time": {"1.0.0": "2020-01-01T00:00:00Z"}}))

    files = {"tiny-1.0.0/Cargo.toml": '[package]\nname = "tiny"\nversion = "1.0.0"\n'}
    crate = _tar(folder / "crates/tiny/1.0.0/download", files | {"tiny-1.0.0/src/lib.rs": ""})
    entry = {"name": "tiny", "vers": "1.0.0", "deps": [], "features": {}}
    entry["cksum"] = hashlib.sha256(crate).hexdigest()
    write(folder / "cargo/ti/ny/tiny", json.dumps(entry))
    write(folder / "cargo/config.json", json.dumps({"dl": f"{URL}/crates"}))

    versions, module = folder / "go/tiny.test/tiny/@v", "module tiny.test/tiny\n"
    write(versions / "v1.0.0.info", '{"Version": "v1.0.0"}')
    write(versions / "v1.0.0.mod", module)
    _zip(versions / "v1.0.0.zip", {"tiny.test/tiny@v1.0.0/go.mod": module})

    make_repository(write(folder / "tiny/README", "42\n").parent)
    git("update-server-info", cwd=folder / "tiny")


def _zip(path, files):
    path.parent.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(path, "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)


def _tar(path, files):
    path.parent.mkdir(parents=True, exist_ok=True)
    with tarfile.open(path, "w:gz") as archive:
        for name, text in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(text)
            archive.addfile(entry, io.BytesIO(text.encode()))
    return path.read_bytes()


def run_isolated(folder, commands, *, before="", **settings):
    """`before` is what the user ran earlier, unconfined. A command may be `bash`'s arguments."""
    steps = [each if isinstance(each, dict) else {"command": each} for each in commands]
    order = json.dumps([str(folder), before, steps, settings])
    script = f"import sys; sys.path[0] = {str(Path(__file__).parents[4])!r}; import {__name__} as m"
    program = [sys.executable, "-c", f"{script}; m.main()", order]
    isolated = ["unshare", "-rnm", "sh", "-c", _ENTER, folder / "hosts", *program]
    return json.loads(subprocess.run(isolated, stdout=subprocess.PIPE, check=True).stdout)


def main():
    folder, before, steps, settings = json.loads(sys.argv[1])
    server = ThreadingHTTPServer((HOST, 443), partial(SimpleHTTPRequestHandler, directory=folder))
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(f"{folder}/site.pem", f"{folder}/key.pem")
    server.socket = tls.wrap_socket(server.socket, server_side=True, do_handshake_on_connect=False)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    subprocess.run(before, shell=True, check=True, stdout=sys.stderr)
    provider = ScriptedProvider([*(call("bash", **step) for step in steps), "Done."])

    async def run_turn():
        async with open_app(provider=provider, cwd=os.getcwd(), **settings) as app:
            return await app.prompt("Go.")

    denials = [denial.subject for denial in trio.run(run_turn).denials]
    outcomes = results(provider.requests[-1])
    failures = [result.text for result in outcomes if result.is_error]
    texts = [result.text for result in outcomes]
    print(json.dumps({"denials": denials, "failures": failures, "texts": texts}))
