"""The `[memory]` settings."""

from dataclasses import dataclass

from codemate.workspace.settings.declare import setting


@dataclass(frozen=True)
class MemorySettings:
    auto: bool = setting(True, "Learn from conversations and detect the project's stack.")
    model: str = setting("", "The model that learns; the chat model when empty.")
    idle_seconds: float = setting(10.0, "How long you must be idle before learning starts.")
    on_conflict: str = setting(
        "newest",
        "Which of two conflicting memories stays: newest, explicit-first, keep-old, ask,"
        " or the dotted path of your own function.",
    )
    archive_learned_days: int = setting(
        60, "Archive a learned memory after this many working days unused; 0 for never."
    )
    archive_explicit_days: int = setting(
        365, "Archive a fact that you stated after this many working days unused; 0 for never."
    )
    embedding_model: str = setting(
        "auto",
        "What ranks memories by meaning: auto (MiniLM, and a multilingual model with the local"
        " extra), minilm, none, or a model's name.",
    )
