"""Keeps the credentials of a tracking URI out of whatever is shown or saved."""

import re
from urllib.parse import unquote

# A database password may hold "/", "?" or "@", and so may a query. The user part therefore ends at
# the last "@" that comes before any "/path?name=".
_REMOTE = re.compile(
    r"""(?!sqlite|file)
    (?P<scheme> [\w+.-]+:// )
    (?: (?P<user> (?: (?! /[^/@]*\?\w+= ) . )* ) @ )?
    (?P<place> [^?]* )
    (?: \? (?P<query> .* ) )?""",
    re.DOTALL | re.VERBOSE,
)


def without_credentials(uri: str) -> str:
    """Drop the user, the password and the query, which may hold a token."""
    match = _REMOTE.fullmatch(uri)
    return match["scheme"] + match["place"] if match else uri


def scrub(text: str, uri: str) -> str:
    """Mask the URI's credentials wherever they occur in the text."""
    if match := _REMOTE.fullmatch(uri):
        user = match["user"] or ""
        for secret in filter(None, (user, user.partition(":")[2], match["query"])):
            text = text.replace(secret, "***").replace(unquote(secret), "***")
    return text
