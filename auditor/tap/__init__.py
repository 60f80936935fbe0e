"""Turns byte records into calls on an `Observer`. No I/O and no clock.

dispatch     plays byte records into a tap for each connection
connection   pairs requests with replies, and decides who ended each exchange
tap_state    what all the taps share
call         one observed exchange, and how its bodies reach the observer

The work follows what is audited. Of an exchange that no route matches, only the boundaries are
found; headers are parsed when asked for, and frames are split only where they may matter.

Trouble costs as little as framing allows: a bad body loses its exchange, and only a bad message
boundary loses the rest of the connection. No traffic makes a tap raise.
"""
