"""The private names of other libraries that codemate's compat modules use are still there."""

import inspect
import sys
import threading
from importlib import import_module
from importlib.machinery import PathFinder
from pathlib import Path

import pytest
from textual import _ansi_sequences, _xterm_parser
from textual.app import App
from textual.widget import Widget

from codemate.models.embeddings.minilm import REPOSITORY
from codemate.models.litellm import compat as litellm_compat
from codemate.models.litellm.runtime import load_litellm
from codemate.models.litellm.transport import LimitedTransport
from codemate.models.local import compat as local_compat
from codemate.models.local.worker import has_local_extra


def test_textual():
    assert _xterm_parser.ANSI_SEQUENCES_KEYS is _ansi_sequences.ANSI_SEQUENCES_KEYS
    assert inspect.getsource(_xterm_parser).count("_MAX_SEQUENCE_SEARCH_THRESHOLD") >= 2
    assert list(inspect.signature(Widget._forward_event).parameters) == ["self", "event"]
    assert list(inspect.signature(App._handle_exception).parameters) == ["self", "error"]
    assert "self._fatal_error()" in inspect.getsource(App._handle_exception)


def test_litellm():
    litellm = load_litellm()
    assert Path(litellm.__file__).with_name(litellm_compat.PRICE_LIST).is_file()
    assert all(map(import_module, litellm_compat.FIRST_REQUEST_IMPORTS))
    assert import_module("litellm.types.router").GenericLiteLLMParams.__pydantic_complete__
    handlers = import_module("litellm.llms.custom_httpx.http_handler")
    assert handlers.get_ssl_configuration() is handlers.get_ssl_configuration()
    assert isinstance(handlers.AsyncHTTPHandler().client._transport, LimitedTransport)
    source = inspect.getsource(litellm.CustomStreamWrapper)
    assert [sign for sign in litellm_compat.FINISH_SIGNS if f"self.{sign}" not in source] == []


@pytest.mark.skipif(not has_local_extra(), reason="needs the `local` extra")
def test_torch():
    # Read, not imported: torch and FAISS must not share a process.
    torch = Path(PathFinder.find_spec("torch").origin).parent
    assert f"def {local_compat.BFLOAT16_CHECK}(" in (torch / "cpu" / "__init__.py").read_text()


def test_the_hubs_cache():
    from huggingface_hub import hf_hub_download

    downloaded = hf_hub_download(REPOSITORY, "tokenizer.json")
    assert local_compat.cached_file(REPOSITORY, "tokenizer.json") == Path(downloaded)


def test_the_hub_downloads_without_xet_which_has_its_own_client(monkeypatch):
    from huggingface_hub import constants
    from huggingface_hub.utils._runtime import is_xet_available

    monkeypatch.setattr(constants, "HF_HUB_DISABLE_XET", False)
    monkeypatch.setattr("huggingface_hub.set_client_factory", lambda factory: None)
    local_compat.route_hub_requests()
    assert not is_xet_available()


def test_python():
    assert sys._current_frames()[threading.get_ident()].f_code.co_name == "test_python"
