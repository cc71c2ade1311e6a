"""Loopback proxies, and a certificate authority, as a company or a Clash user has them."""

import select
import socket
import socketserver
import ssl
import threading
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from urllib.parse import urlsplit

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

FAR_HOST = "models.example.test"  # No resolver knows it, so only a proxy can reach it.


class Proxy(socketserver.ThreadingTCPServer):
    """Speaks HTTP and SOCKS 5 on one port. Whatever host is asked for, it goes to `target`.

    `asked` lists each connection as (protocol, host).
    """

    daemon_threads = True

    def __init__(self, target: int):
        super().__init__(("127.0.0.1", 0), _Relay)
        self.target, self.asked = target, []
        self.port = self.server_address[1]
        self.address = f"127.0.0.1:{self.port}"
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def close(self):
        self.shutdown()
        self.server_close()


class _Relay(socketserver.StreamRequestHandler):
    rbufsize = 0

    def handle(self):
        is_socks = self.request.recv(1, socket.MSG_PEEK) == b"\x05"
        first = self._socks() if is_socks else self._http()
        upstream = socket.create_connection(("127.0.0.1", self.server.target))
        with upstream, suppress(OSError):
            upstream.sendall(first)
            other = {self.request: upstream, upstream: self.request}
            while piece := (ready := select.select(list(other), [], [])[0][0]).recv(65536):
                other[ready].sendall(piece)

    def _socks(self):
        self.rfile.read(self.rfile.read(2)[1])
        self.wfile.write(b"\x05\x00")
        is_name = self.rfile.read(4)[3] == 3
        host = self.rfile.read(self.rfile.read(1)[0] if is_name else 4)
        self.rfile.read(2)
        self.server.asked.append(("socks", host.decode() if is_name else socket.inet_ntoa(host)))
        self.wfile.write(b"\x05\x00\x00\x01" + bytes(6))
        return b""

    def _http(self):
        method, place, version = self.rfile.readline().decode().split()
        url = urlsplit(f"//{place}" if method == "CONNECT" else place)
        self.server.asked.append(("http", url.hostname))
        if method != "CONNECT":
            return f"{method} /{place.split('/', 3)[3]} {version}\r\n".encode()
        while self.rfile.readline().strip():
            pass
        self.wfile.write(b"HTTP/1.1 200 Connection established\r\n\r\n")
        return b""


class HttpOnlyProxy(Proxy):
    """Answers a SOCKS greeting, or anything else, as a malformed HTTP request."""

    def __init__(self):
        super().__init__(target=0)

    def finish_request(self, request, _):
        request.recv(65536)
        request.sendall(b"HTTP/1.1 400 Bad Request\r\n\r\n")


def company_certificate(folder):
    """The PEM file of a new authority, and a server's context for FAR_HOST that it has signed."""
    (folder / "trusted").mkdir(parents=True)
    authority, own = folder / "trusted" / "company.pem", folder / "server.pem"
    signer, key = (ec.generate_private_key(ec.SECP256R1()) for _ in range(2))
    signs = x509.KeyUsage(*[False] * 5, True, True, False, False)
    authority.write_bytes(
        _signed("Company", signer, signer, x509.BasicConstraints(True, None), signs)
    )
    names = x509.SubjectAlternativeName([x509.DNSName(FAR_HOST), x509.DNSName("localhost")])
    serves = x509.ExtendedKeyUsage([x509.ExtendedKeyUsageOID.SERVER_AUTH])
    private = key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    own.write_bytes(_signed(FAR_HOST, key, signer, names, serves) + private)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(own)
    return authority, context


def _signed(name, key, signer, *extensions):
    now = datetime.now(UTC)
    builder = x509.CertificateBuilder(
        issuer_name=x509.Name.from_rfc4514_string("CN=Company"),
        subject_name=x509.Name.from_rfc4514_string(f"CN={name}"),
        public_key=key.public_key(),
        serial_number=x509.random_serial_number(),
        not_valid_before=now - timedelta(days=1),
        not_valid_after=now + timedelta(days=1),
    )
    own = x509.SubjectKeyIdentifier.from_public_key(key.public_key())
    issuer = x509.AuthorityKeyIdentifier.from_issuer_public_key(signer.public_key())
    for extension in (*extensions, own, issuer):
        builder = builder.add_extension(extension, isinstance(extension, x509.BasicConstraints))
    return builder.sign(signer, hashes.SHA256()).public_bytes(serialization.Encoding.PEM)
