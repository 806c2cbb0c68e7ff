"""The runner's entry point: `python -I -S run_job.py KIND FOLDER`.

It is kept tiny, since a script's bytecode is never cached. Running hubs launch it by this path.
"""

import sys

if __name__ == "__main__":
    sys.path.append(__file__.rsplit("/", 3)[0])
    from acpmuxd.process.runner.main import main

    main(*sys.argv[1:])
