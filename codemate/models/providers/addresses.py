"""Reads the addresses of model servers as people write them."""

import ipaddress
import os
import re
from urllib.parse import urlsplit

from codemate.errors import CodemateError
from codemate.models.providers.registry import first_set

_OLLAMA_PORT = 11434
_LLAMA_CPP_PORT = 8080
_LM_STUDIO_PORT = 1234
_ROUTES = re.compile(r"/(chat/completions|completions|models|api/(chat|generate|tags))$")


def server_url(text: str, origin: str = "api_base") -> str:
    """A base URL. The scheme may be missing, and a route may have been copied along."""
    written = text.strip().strip("\"'")
    try:
        parts = urlsplit(written if "://" in written else f"//{written}")
        host, _ = parts.hostname, parts.port  # Reading the port checks it.
    except ValueError:
        host = None
    if not host or parts.scheme not in ("", "http", "https") or re.search(r"[\x00- ]", written):
        raise CodemateError(
            f"{origin} is not the address of a server.", "Write it as http://localhost:8080/v1."
        )
    is_plain = _is_local_host(host) or parts.port not in (None, 443)
    scheme = parts.scheme or ("http" if is_plain else "https")
    path = _ROUTES.sub("", parts.path.rstrip("/")).rstrip("/")
    return f"{scheme}://{parts.netloc}{path}"


def ollama_url() -> str:
    """Where Ollama is, by the rules of its own client."""
    variable = first_set(("OLLAMA_API_BASE", "OLLAMA_HOST"))
    written = os.environ.get(variable, "").strip().strip("\"'")
    if "://" not in written:
        host, slash, path = written.partition("/")
        host = f"[{host}]" if host.count(":") > 1 and "[" not in host else host
        host = f"127.0.0.1{host}" if host[:1] in ("", ":") else host
        port = "" if re.search(r":[^\]]*$", host) else f":{_OLLAMA_PORT}"
        written = f"http://{host}{port}{slash}{path}"
    # The variable also tells the server where to listen, and "everywhere" is no destination.
    written = written.replace("//0.0.0.0", "//127.0.0.1").replace("//[::]", "//[::1]")
    return server_url(written, variable).removesuffix("/v1")


def local_servers() -> list[str]:
    """Where llama.cpp and LM Studio are, unless CODEMATE_LOCAL_SERVERS lists other addresses."""
    usual = f"127.0.0.1:{_LLAMA_CPP_PORT}/v1,127.0.0.1:{_LM_STUDIO_PORT}/v1"
    written = os.environ.get("CODEMATE_LOCAL_SERVERS", usual).replace(",", " ").split()
    return [server_url(one, "CODEMATE_LOCAL_SERVERS") for one in written if one.lower() != "none"]


def is_local(url: str) -> bool:
    """Whether `url` is on this machine or its private network."""
    return _is_local_host(urlsplit(url).hostname or "")


def _is_local_host(host: str) -> bool:
    try:
        return not ipaddress.ip_address(host).is_global
    except ValueError:
        return bool(host) and ("." not in host or host.endswith((".local", ".internal", ".lan")))
