"""Every setting, as typed sections. The config files, variables and docs derive from them."""

from dataclasses import dataclass, field

from codemate.workspace.settings.agent import AgentSettings, Mode, ShellSettings
from codemate.workspace.settings.declare import setting
from codemate.workspace.settings.mcp import McpSettings
from codemate.workspace.settings.memory import MemorySettings
from codemate.workspace.settings.model import ModelSettings
from codemate.workspace.settings.retrieval import RetrievalSettings
from codemate.workspace.settings.tui import TuiSettings


@dataclass(frozen=True)
class Settings(ModelSettings):
    """The settings in force. `origins` says where each one that is not a default came from."""

    mode: Mode = setting("agent", "What codemate may do without asking.")
    retrieval: RetrievalSettings = field(default_factory=RetrievalSettings)
    memory: MemorySettings = field(default_factory=MemorySettings)
    agent: AgentSettings = field(default_factory=AgentSettings)
    shell: ShellSettings = field(default_factory=ShellSettings)
    mcp: McpSettings = field(default_factory=McpSettings)
    tui: TuiSettings = field(default_factory=TuiSettings)

    origins: dict[str, str] = field(default_factory=dict, compare=False)
    warnings: tuple[str, ...] = field(default=(), compare=False)
