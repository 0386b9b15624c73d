"""Tells the user how to open the monitor's page."""

import io
from pathlib import Path
from typing import Any

import segno

from cryloop_platform.system.files import atomic_write


def invitation(ready: dict[str, Any], shows_token: bool) -> str:
    """Returns the words that say how to open the page. A log must not be shown the token."""
    link = ready["url"]
    if shows_token:
        link += f"?token={Path(ready['token_file']).read_text().strip()}"
        lines = [f"Open {link}"]
    else:
        lines = [f"Open {link} and give the token in {ready['token_file']}."]
    if ready["is_loopback"]:
        return f"{lines[0]}\nOnly this machine can open it. For a phone, add --host 0.0.0.0."
    lines.append(_qr_code(link))
    if not shows_token:
        lines.append(f"{ready['link_file']} holds a QR code that includes the token.")
    if ready["other_urls"]:
        lines.append(f"On this machine's other networks it is {' or '.join(ready['other_urls'])}")
    if ready["is_self_signed"]:
        lines.append(
            "The phone warns once that it does not know the certificate. Go on if its SHA-256 is\n"
            + ready["fingerprint"]
        )
    return "\n".join(lines)


def write_link(folder: Path, number: int, link: str) -> Path:
    """Writes what a terminal would be shown, for a monitor that runs as a service."""
    path = folder / f"link-{number}.txt"
    with atomic_write(path) as partial:
        partial.touch(0o600)
        partial.write_text(f"{link}\n{_qr_code(link)}\n", "utf-8")
    return path


def _qr_code(text: str) -> str:
    """Returns a QR code drawn in characters, for a terminal with light text on dark."""
    drawing = io.StringIO()
    segno.make_qr(text).terminal(drawing, compact=True, border=2)
    return drawing.getvalue().rstrip("\n")
