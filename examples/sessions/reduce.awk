# Reads user, time and page, in order of user and time. Half an hour's silence ends a session.
# Prints each session's user, start and number of clicks.
BEGIN { FS = OFS = "\t" }
function end_session() { if (clicks) print user, start, clicks }
$1 != user || $2 - last > 1800 { end_session(); user = $1; start = $2; clicks = 0 }
{ last = $2; clicks++ }
END { end_session() }
