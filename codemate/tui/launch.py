"""Runs the app until the user leaves."""

from codemate.assistant.opening import Options, open_assistant
from codemate.tui.app import CodemateApp


def launch(options: Options, first_message: str = "") -> int:
    """Returns the exit status. `first_message` is sent as if it had been typed."""
    app = CodemateApp(open_assistant(options, interactive=True), first_message)
    app.run()
    return app.return_code or 0
