import sys

from acpmuxd.main import main

sys.exit(main())
