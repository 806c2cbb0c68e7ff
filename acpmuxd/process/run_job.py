"""`python -I -S run_job.py KIND FOLDER`. Kept tiny, since a script's bytecode is never cached."""

import sys

if __name__ == "__main__":
    sys.path.append(__file__.rsplit("/", 3)[0])
    from acpmuxd.process.runner.main import main

    main(*sys.argv[1:])
