"""Serve bundles over HTTP."""

import argparse
import json
import os
import socket
import sys

import bentoml

from tagmend.commands.options import add_engine_options
from tagmend.errors import TagmendError
from tagmend_serve.settings import load_settings

SERVICE = "tagmend_serve.service:TagService"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("bundles", nargs="*", metavar="BUNDLE", help="the first is the default model ($TAGMEND_MODEL)")
    parser.add_argument("--host", default="127.0.0.1", help="0.0.0.0 opens it to the network (default: %(default)s)")
    parser.add_argument("--port", type=int, default=3000, help="(default: %(default)s)")
    parser.add_argument("--workers", type=int, help="processes (default: one per GPU, or per 8 cores)")
    add_engine_options(parser, default=None)
    parser.epilog = (
        "TAGMEND_API_KEY sets an API key. The limits are TAGMEND_MAX_* variables, listed in docs/serving.md."
    )


def run(args: argparse.Namespace) -> None:
    # The workers are new processes, so the environment is how settings reach them.
    if args.bundles:
        os.environ["TAGMEND_MODEL"] = args.bundles[0] if len(args.bundles) == 1 else json.dumps(args.bundles)
    for name in ("precision", "device", "threads", "workers"):
        if (value := getattr(args, name)) is not None:
            os.environ[f"TAGMEND_{name.upper()}"] = str(value)
    load_settings().bundles()
    host = _free_address(args.host, args.port)
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # BentoML logs to standard output
    command = [sys.executable, "-m", bentoml.__name__, "serve", SERVICE, "--host", host, "--port", str(args.port)]
    os.execv(sys.executable, command)


def _free_address(host: str, port: int) -> str:
    """BentoML takes only IP addresses, and meets a busy port with a traceback."""
    if not 0 < port < 2**16:
        raise TagmendError(f"--port must be from 1 to 65535, not {port}")
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        with socket.create_server((host, port), family=family) as listener:
            return str(listener.getsockname()[0])
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else "unknown host"
        raise TagmendError(f"cannot listen on {host}:{port}: {cause}. Choose another --host or --port.") from error
