"""A command for `auditor check`: makes each request given as JSON, and exits as told.

python client.py CODE '["/runs/execute", {"workflow": "order"}]' '["/runs/r"]'
"""

import json
import os
import sys
import urllib.request

opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
for argument in sys.argv[2:]:
    path, *body = json.loads(argument)
    base = os.environ["AUDITOR_ADMIN_URL" if path.startswith("/api/") else "AUDITOR_URL"]
    with opener.open(base + path, json.dumps(body[0]).encode() if body else None) as reply:
        print("client saw", reply.read().decode())
sys.exit(int(sys.argv[1]))
