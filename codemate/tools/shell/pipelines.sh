# Runs `$_line`. It is joined into one line: end each statement with a semicolon.

# Stages run in subshells, so they note a failure in a file, which has no name.
_failures=$(command -p mktemp "${TMPDIR:-/tmp}/codemate.XXXXXX") &&
  exec 62>>"$_failures" 63<"$_failures" && command -p rm "$_failures";

# In a subshell, the line's own `trap`, `exec` or `exit` cannot skip the look at that file.
(eval "$_line");
_status=$?; [ $_status != 0 ] || read -r _status <&63; exit ${_status:-0};
