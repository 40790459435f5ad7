"""Keeps the credentials of a tracking URI out of whatever is shown or saved."""

import re
from urllib.parse import unquote

# The user part ends at the last "@", since a database password may hold "/" or "@".
_REMOTE = re.compile(r"(?!sqlite|file)([\w+.-]+://)(?:(.*)@)?([^?]*)(?:\?(.*))?", re.DOTALL)


def without_credentials(uri: str) -> str:
    """Drop the user, the password and the query, which may hold a token."""
    match = _REMOTE.fullmatch(uri)
    return match[1] + match[3] if match else uri


def scrub(text: str, uri: str) -> str:
    """Mask the URI's credentials wherever they occur in the text."""
    if match := _REMOTE.fullmatch(uri):
        user = match[2] or ""
        for secret in filter(None, (user, user.partition(":")[2], match[4])):
            text = text.replace(secret, "***").replace(unquote(secret), "***")
    return text
