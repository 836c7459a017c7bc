import sys

from opreduce.cli import main

sys.exit(main())
