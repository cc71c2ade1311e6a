"""The `[retrieval]` settings."""

from dataclasses import dataclass

from codemate.workspace.settings.declare import setting


@dataclass(frozen=True)
class RetrievalSettings:
    auto: bool = setting(True, "Send clearly relevant passages with messages to no agent.")
    embedding_model: str = setting(
        "minilm", "`minilm`, `none`, a sentence-transformers model or a litellm embedding model."
    )
