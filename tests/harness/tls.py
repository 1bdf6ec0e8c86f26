"""A throw-away certificate authority, with PEM files and Java key stores."""

import subprocess
from pathlib import Path

STORE_PASSWORD = "changeit"


class Certificates:
    """`cert` and `key` are valid for `names`, as a server's and as a client's, and are signed by `ca`."""

    def __init__(self, folder: Path, names: str = "DNS:localhost,IP:127.0.0.1") -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.ca, self.cert, self.key = folder / "ca.pem", folder / "cert.pem", folder / "key.pem"
        self.key_store, self.trust_store = folder / "key.p12", folder / "trust.p12"
        request = "openssl req -x509 -newkey rsa:2048 -nodes -days 30"
        for line in (
            f"{request} -subj /CN=test-ca -keyout ca-key.pem -out ca.pem",
            f"{request} -subj /CN=localhost -keyout key.pem -out cert.pem -CA ca.pem -CAkey ca-key.pem"
            f" -addext subjectAltName={names} -addext basicConstraints=CA:FALSE",
            f"openssl pkcs12 -export -in cert.pem -inkey key.pem -out key.p12 -passout pass:{STORE_PASSWORD}",
            f"keytool -importcert -noprompt -file ca.pem -keystore trust.p12 -storepass {STORE_PASSWORD}",
        ):
            subprocess.run(line.split(), cwd=folder, check=True, capture_output=True)
