"""What a click on drawn text, or a pick from a list, can do."""

from dataclasses import dataclass
from typing import Literal

from codemate.retrieval.passage import Passage


@dataclass(frozen=True)
class Words:
    """Text to copy, to put in the prompt, or to send."""

    use: Literal["copy", "draft", "send"]
    text: str


# A passage opens in the preview, and a string is the name of an action to run.
Link = Passage | Words | str
