"""`structvid train`."""

import argparse

from ..train.config import read_config
from ..train.loop import train


def arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("config", metavar="CONFIG.toml", help="a file, or the name of a ready recipe")
    parser.add_argument("changes", nargs="*", metavar="KEY=VALUE", help="settings that overrule the file's")


def run(args: argparse.Namespace) -> None:
    print(train(read_config(args.config, args.changes), args.device))
