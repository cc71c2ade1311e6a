"""What an agent asks the engine to answer."""

from dataclasses import dataclass
from typing import Literal

from codemate.models.chat import ChatModel
from codemate.models.messages import ImageData
from codemate.retrieval.passage import Passage
from codemate.tools.tool import Tool


@dataclass(frozen=True)
class Attachment:
    """A file, a page, an image or piped input. `passage` is set for lines of a file."""

    name: str
    text: str = ""
    passage: Passage | None = None
    image: ImageData | None = None


@dataclass(frozen=True)
class Request:
    """`query` is what to search for, when that is not `prompt`; `under` narrows the search.

    `tools` is None for all that the mode offers, and `model` None for the user's.
    """

    prompt: str
    attachments: tuple[Attachment, ...] = ()
    instructions: str = ""
    retrieval: Literal["always", "auto", "never"] = "auto"
    query: str = ""
    under: str | None = None
    tools: tuple[Tool, ...] | None = None
    model: ChatModel | None = None
