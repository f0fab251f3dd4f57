"""``python -m karmada_sched``."""

from karmada_sched.cli.main import main

main()
