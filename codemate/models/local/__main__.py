"""Starts the worker process."""

import sys

from codemate.models.local.serving import serve

if __name__ == "__main__":
    serve(*sys.argv[1:])
