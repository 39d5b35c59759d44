"""`structvid train`."""

import argparse

from ..train.config import read_config
from ..train.loop import train


def arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("config", metavar="CONFIG.toml", help="a file, or the name of a ready recipe")
    # With nargs="*", the argparse of Python 3.11 refuses changes that come after a flag.
    changes = parser.add_argument("changes", nargs="+", default=[], metavar="KEY=VALUE", help="settings to change")
    changes.required = False
    parser.usage = "%(prog)s [-h] [--device DEVICE] CONFIG.toml [KEY=VALUE ...]"


def run(args: argparse.Namespace) -> None:
    print(train(read_config(args.config, args.changes), args.device))
