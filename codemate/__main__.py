"""Lets `python -m codemate` run the program."""

from codemate.cli.main import main

if __name__ == "__main__":
    main()
