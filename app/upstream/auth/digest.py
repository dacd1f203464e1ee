"""Answering an HTTP Digest challenge (RFC 7616)."""

import hashlib
import re
from collections.abc import Iterable, Iterator
from secrets import token_hex

from app.upstream.net.outgoing import Outgoing
from app.upstream.spliced import hash_of

# Strongest first.
_HASHES = {"SHA-512-256": "sha512_256", "SHA-256": "sha256", "SHA-512": "sha512", "SHA": "sha1", "MD5": "md5"}
_SCHEME_OR_PARAMETER = re.compile(r'([^\s,="]+)(?:\s*=\s*(?:"((?:[^"\\]|\\.)*+)"|([^\s,]*)))?')
_FIRST_USE = "00000001"

Challenge = dict[str, str]


def best_challenge(headers: Iterable[str]) -> Challenge | None:
    """The strongest Digest challenge that can be answered, among all that the `WWW-Authenticate` headers offer."""
    usable = [
        challenge
        for header in headers
        if header.isprintable()
        for scheme, challenge in _challenges(header)
        if scheme == "digest" and "nonce" in challenge and _algorithm(challenge) in _HASHES
    ]
    return min(usable, key=lambda challenge: list(_HASHES).index(_algorithm(challenge)), default=None)


async def authorize(request: Outgoing, challenge: Challenge, username: str, password: str) -> str:
    """Sets `Authorization`, and returns the proof in it."""
    hash_name = _HASHES[_algorithm(challenge)]

    def digest(*parts: str) -> str:
        return hashlib.new(hash_name, ":".join(parts).encode()).hexdigest()

    realm, nonce, own_nonce = challenge.get("realm", ""), challenge["nonce"], token_hex(16)
    offered = challenge.get("qop", "").replace(",", " ").split()
    protection = next((each for each in ("auth", "auth-int") if each in offered), None)
    identity = digest(username, realm, password)
    if challenge.get("algorithm", "").lower().endswith("-sess"):
        identity = digest(identity, nonce, own_nonce)
    target = [request.method, request.url.raw_path_qs]
    if protection == "auth-int":
        target.append(await hash_of(request.body, hash_name))
    proof = digest(identity, nonce, *([_FIRST_USE, own_nonce, protection] if protection else []), digest(*target))
    quoted = {"username": username, "realm": realm, "nonce": nonce, "uri": target[1], "response": proof}
    quoted |= {"cnonce": own_nonce} if protection else {}
    quoted |= {"opaque": challenge["opaque"]} if "opaque" in challenge else {}
    fields = [f"{name}={_quote(value)}" for name, value in quoted.items()]
    fields += [f"algorithm={challenge.get('algorithm', 'MD5')}"]
    fields += [f"qop={protection}", f"nc={_FIRST_USE}"] if protection else []
    request.headers["Authorization"] = f"Digest {', '.join(fields)}"
    return proof


def _challenges(header: str) -> Iterator[tuple[str, Challenge]]:
    """One header may hold several. A word without `=` begins the next."""
    scheme, parameters = "", Challenge()
    for match in _SCHEME_OR_PARAMETER.finditer(header):
        name, quoted, bare = match.groups()
        if quoted is None and bare is None:
            yield scheme, parameters
            scheme, parameters = name.lower(), {}
        else:
            parameters[name.lower()] = bare if quoted is None else re.sub(r"\\(.)", r"\1", quoted)
    yield scheme, parameters


def _algorithm(challenge: Challenge) -> str:
    return challenge.get("algorithm", "MD5").upper().removesuffix("-SESS")


def _quote(value: str) -> str:
    return '"' + re.sub(r'(["\\])', r"\\\1", value) + '"'
