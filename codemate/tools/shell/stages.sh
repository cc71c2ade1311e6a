# Goes before a line that has pipelines, joined into one line: end each statement with a semicolon.

# A stage becomes `{ STAGE | _relay; _judge STATUS; }`, where that status is an answer and no failure.
# Python and Node exit with 1 when their pipe is closed, which says nothing of their work. So once
# the reader has gone, the stage gets a moment to end by itself. `read` gives 1 only if it did.
_relay() { command -p cat || { read -r -t 2 -N 500000 _ 2>/dev/null; [ $? = 1 ]; }; };
_judge() {
  set -- "$1" "${PIPESTATUS[@]}";
  case $2/$3 in 0/* | "$1"/* | 141/*) ;; */0) echo "$2" >&62 ;; esac;
  return "$2";
};
