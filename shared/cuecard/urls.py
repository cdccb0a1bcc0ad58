"""URL helpers for credential redaction and loopback detection."""

import ipaddress
import re


def strip_credentials(url: str) -> str:
    return re.sub(r"(?<=//).*@|^[^/]*@|\?.*", "", url)


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
