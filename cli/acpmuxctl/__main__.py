import sys

from acpmuxctl.main import main

sys.exit(main())
