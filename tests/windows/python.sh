#!/usr/bin/env bash
# Runs the Windows Python that setup.sh installed, under Wine, on this checkout's code.
set -euo pipefail
root=$(realpath "$(dirname "$0")/../..")
folder=${WINDOWS_FOLDER:-$root/.venv/windows}

export WINEPREFIX=$folder/prefix WINEDEBUG=-all
export WINEDLLOVERRIDES="ucrtbase=n,b"  # Wine's own lacks functions that numpy needs.
export WINEPATH="Z:$folder/python;Z:$folder/python/Library/bin"
export PYTHONPATH="Z:$root"
export LC_ALL=C.UTF-8  # Wine reads file names in the locale's encoding.
export HF_HUB_ETAG_TIMEOUT=600  # A longer one from outside may not fit a Windows socket.
export HF_HUB_DISABLE_SYMLINKS=1  # Wine 8 says that it has made a link, and makes none.
unset SHELL PYTHONDONTWRITEBYTECODE
exec wine "$folder/python/python.exe" "$@"
