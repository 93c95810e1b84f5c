"""A throw-away key, and a certificate for this machine."""

import datetime as dt
import ipaddress
import ssl
from functools import cache

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import rsa


@cache
def private_key():
    return rsa.generate_private_key(65537, 2048)


def private_pem():
    plain = serialization.NoEncryption()
    return private_key().private_bytes(serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, plain).decode()


def write_certificate(folder):
    """Writes cert.pem, valid for 127.0.0.1 alone, and key.pem."""
    name, now = x509.Name.from_rfc4514_string("CN=test"), dt.datetime.now(dt.UTC)
    day, key = dt.timedelta(days=1), private_key()
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), x509.random_serial_number(), now - day, now + day)
        .add_extension(x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))]), False)
        .sign(key, hashes.SHA256())
    )
    (folder / "key.pem").write_text(private_pem())
    (folder / "cert.pem").write_bytes(certificate.public_bytes(serialization.Encoding.PEM))
    return folder / "cert.pem"


def server_context(folder):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(write_certificate(folder), folder / "key.pem")
    return context
