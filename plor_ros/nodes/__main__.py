"""`python -m plor_ros.nodes NAME [--ros-args ...]` runs a node from any kind of install."""

import sys

from plor_ros.nodes.main import NODES, run

if len(sys.argv) < 2 or sys.argv[1] not in NODES:
    print(f"name a node: {', '.join(NODES)}", file=sys.stderr)
    sys.exit(2)
sys.exit(run(sys.argv.pop(1)))
