"""`@dall-e` makes an image, saves it in the project, and previews it."""

import os
import re
import time

from codemate import CodemateError, Turn, agent

MODEL = os.environ.get("DALL_E_MODEL", "openai/dall-e-3")  # Any image model that litellm knows.


@agent("dall-e")
async def dall_e(turn: Turn):
    """Makes an image from a description"""
    if not turn.prompt:
        raise CodemateError("There is nothing to draw.", "Try `@dall-e a cat reading code`.")
    turn.progress(f"Drawing with {MODEL}")
    image = await turn.generate_image(turn.prompt, MODEL)

    words = "-".join(re.findall(r"\w+", turn.prompt.lower()))[:40]
    path = turn.root / "images" / f"{words}-{time.strftime('%Y%m%d-%H%M%S')}.png"
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(image)

    turn.say(f"Saved as `images/{path.name}`.")
    turn.show_image(path, turn.prompt)
    turn.suggest(f"{turn.prompt}, as a watercolour", f"{turn.prompt}, as pixel art")
    return {"path": str(path)}
