"""How a phone reaches the monitor: this machine's addresses, and a certificate for them."""

import datetime
import hashlib
import ipaddress
import socket
import ssl
from pathlib import Path
from typing import NamedTuple

import psutil
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from cryloop_platform.errors import UserError
from cryloop_platform.system.files import atomic_write, private_folder

_LIFETIME = datetime.timedelta(days=800)  # iOS refuses a certificate that lasts over 825
_RENEWED_WITHIN = datetime.timedelta(days=60)  # of its end, at the next start
_BACKDATED = datetime.timedelta(days=2)  # for a phone whose clock is behind
_VIRTUAL = ("docker", "br-", "veth", "virbr", "vmnet", "tun", "utun")  # rarely a phone's network
_PEM = serialization.Encoding.PEM


class Certificate(NamedTuple):
    """The PEM files for serving HTTPS."""

    chain: Path
    private_key: Path
    authority: bytes | None = None  # what a phone installs to trust one that cryloop made


def is_loopback(listening: socket.socket) -> bool:
    """Returns whether only this machine can reach a socket."""
    return ipaddress.ip_address(listening.getsockname()[0]).is_loopback


def reachable_hosts(host: str, listening: socket.socket) -> list[str]:
    """Returns the hosts by which a socket can be reached, with the likeliest for a phone first."""
    if not ipaddress.ip_address(listening.getsockname()[0]).is_unspecified:
        return [host]
    is_up = {name for name, stats in psutil.net_if_stats().items() if stats.isup}
    found = []
    for interface, entries in psutil.net_if_addrs().items():
        for entry in entries:
            if interface in is_up and entry.family in (socket.AF_INET, listening.family):
                address = ipaddress.ip_address(entry.address)
                if not address.is_loopback and not address.is_link_local:
                    rank = (interface.startswith(_VIRTUAL), address.version, not address.is_private)
                    found.append((rank, str(address)))
    if not found:
        raise UserError("This machine is on no network. Connect it, or leave out --host.")
    return [address for _, address in sorted(found)]


def given_certificate(chain: Path | None, private_key: Path | None) -> Certificate | None:
    """Returns the user's own certificate, once it has been seen to load, or None without one."""
    if not chain and not private_key:
        return None
    if not chain or not private_key:
        raise UserError("--certificate and --private-key go together. Give both, or neither.")
    try:
        _load(chain, private_key)
    except OSError as error:
        raise UserError(
            f"Cannot serve HTTPS with {chain} and {private_key}. They must be PEM files that "
            "exist and belong together, and the key must have no password."
        ) from error
    return Certificate(chain, private_key)


def own_certificate(folder: Path, hosts: list[str]) -> Certificate:
    """Returns a certificate for `hosts`. It is kept, so that a phone has to accept it only once."""
    stem = hashlib.sha256(hosts[0].encode()).hexdigest()[:8]
    path = private_folder(folder / "https") / f"{stem}.pem"
    if not _is_current(path):
        with atomic_write(path) as partial:
            partial.touch(0o600)
            partial.write_bytes(_new_chain(hosts))
    authority = x509.load_pem_x509_certificates(path.read_bytes())[-1]
    return Certificate(path, path, authority.public_bytes(_PEM))


def fingerprint(certificate: Certificate) -> str:
    """Returns the SHA-256 that a browser shows for a certificate."""
    served = x509.load_pem_x509_certificates(certificate.chain.read_bytes())[0]
    return served.fingerprint(hashes.SHA256()).hex()


def _load(chain: Path, private_key: Path) -> None:
    ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(chain, private_key, password="")


def _is_current(path: Path) -> bool:
    try:
        _load(path, path)
        served = x509.load_pem_x509_certificates(path.read_bytes())[0]
    except (OSError, ValueError):
        return False
    return datetime.datetime.now(datetime.UTC) < served.not_valid_after_utc - _RENEWED_WITHIN


def _new_chain(hosts: list[str]) -> bytes:
    """Returns a private key, its certificate, and that of the authority that signed it, as PEM.

    A phone can only be told to trust an authority. This one's key is thrown away at once, so it
    can never vouch for anything else.
    """
    authority_key = ec.generate_private_key(ec.SECP256R1())
    key = ec.generate_private_key(ec.SECP256R1())
    key_id = x509.SubjectKeyIdentifier.from_public_key(authority_key.public_key())
    issuer = _name(f"cryloop monitor authority {key_id.digest.hex()[:8]}")
    start = datetime.datetime.now(datetime.UTC) - _BACKDATED
    common = (
        x509.CertificateBuilder()
        .issuer_name(issuer)
        .not_valid_before(start)
        .not_valid_after(start + _LIFETIME)
        .add_extension(
            x509.AuthorityKeyIdentifier.from_issuer_subject_key_identifier(key_id), False
        )
    )
    signs_certificates = x509.KeyUsage(False, False, False, False, False, True, True, False, False)
    authority = (
        common.subject_name(issuer)
        .serial_number(x509.random_serial_number())
        .public_key(authority_key.public_key())
        .add_extension(x509.BasicConstraints(ca=True, path_length=0), critical=True)
        .add_extension(signs_certificates, critical=True)
        .add_extension(key_id, critical=False)
    )
    names = [_alternative_name(host) for host in (*hosts, "localhost", "127.0.0.1")]
    served = (
        common.subject_name(_name("cryloop monitor"))
        .serial_number(x509.random_serial_number())
        .public_key(key.public_key())
        .add_extension(x509.BasicConstraints(ca=False, path_length=None), critical=True)
        .add_extension(x509.SubjectAlternativeName(names), critical=False)
        .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
    )
    secret = key.private_bytes(
        _PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    signed = [part.sign(authority_key, hashes.SHA256()) for part in (served, authority)]
    return secret + b"".join(certificate.public_bytes(_PEM) for certificate in signed)


def _name(text: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, text)])


def _alternative_name(host: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ipaddress.ip_address(host))
    except ValueError:
        return x509.DNSName(host.encode("idna").decode())
