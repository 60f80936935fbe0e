"""HTTP framing and codings, with no I/O.

messages    where HTTP/1.1 messages begin and end, and their headers
codings     gzip, deflate, brotli and zstd, with bounded output
framing     SSE events and JSON records
websocket   WebSocket messages
limits      how much may be held, for one message and for all connections
"""
