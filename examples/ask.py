"""Uses codemate as a library: `python ask.py FOLDER QUESTION`."""

import asyncio
import sys

from codemate import Codemate, CodemateError


async def main(folder: str, question: str) -> None:
    async with Codemate(folder, settings={"mode": "ask"}) as codemate:
        answer = await codemate.ask(f"@workspace {question}")
    print(answer.text or "\n".join(answer.notices))
    for source in answer.sources:
        print("Source:", source.location)


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    try:
        asyncio.run(main(*sys.argv[1:]))
    except CodemateError as error:
        sys.exit(str(error))
