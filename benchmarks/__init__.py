"""What the auditor costs, beside peers doing a smaller job in the same run: python -m benchmarks

rig         starts the engine, the auditor and its peers (configured in servers/), and meters them
load        the clients
replies     workloads of requests and replies
streams     workloads of SSE and WebSocket frames
footprint   memory, start-up and long runs
figures     results, and how they are printed
soak        ten minutes of mixed traffic, run on its own: python -m benchmarks.soak

The auditor runs on default settings but for its read cap. Linux only.
"""
