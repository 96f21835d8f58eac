"""civic serve [--port=8311] [--data_dir=intake] [--open311=city.toml]

Runs the reporting service: residents upload and check photos at /, staff work at /staff, and /docs
describes the API. Reports, photos and the staff token are kept in --data_dir. Nothing is sent
anywhere unless --open311 is given and staff forward a report.

example: civic serve --data_dir=intake
"""

import ipaddress
import logging
import socket
from pathlib import Path

from absl import flags

from civic_cli import models
from civic_jax.intake.limits import Limits
from streetgraph.errors import UserError

_log = logging.getLogger("civic_jax")
_LIMITS = {
    "megabytes": "The largest upload.",
    "megapixels": "The largest photo.",
    "rate": "The requests that one address may post in a minute, without the staff token.",
    "queue": "The photos that may wait for the model; any more get a 503.",
}

FLAGS = flags.FlagValues()
flags.DEFINE_string("data_dir", "intake", "A local folder for all it keeps.", flag_values=FLAGS)
flags.DEFINE_string("host", "127.0.0.1", "The address to listen on.", flag_values=FLAGS)
flags.DEFINE_integer("port", 8311, "0 takes a free one.", 0, 65535, flag_values=FLAGS)
flags.DEFINE_string(
    "open311", None, "A TOML file with the city's endpoint and service codes.", flag_values=FLAGS
)
for _name, _help in _LIMITS.items():
    flags.DEFINE_integer(f"max_{_name}", getattr(Limits, _name), _help, 1, flag_values=FLAGS)
models.define_flags(FLAGS)


def has_large_buffers() -> bool:
    return False


def run(arguments: list[str]) -> None:
    if arguments:
        raise UserError(f"unexpected {arguments[0]}: name the data folder with --data_dir")
    if "://" in FLAGS.data_dir:
        raise UserError(f"SQLite cannot use {FLAGS.data_dir}: give a local folder as --data_dir")
    import uvicorn
    from PIL import Image

    from civic_jax import Describer
    from civic_jax.intake.open311.config import read_config
    from civic_jax.intake.web.app import TOKEN_FILE, claim_folder, create_app

    folder = Path(FLAGS.data_dir)
    limits = Limits(**{name: getattr(FLAGS, f"max_{name}") for name in _LIMITS})
    open311 = read_config(Path(FLAGS.open311)) if FLAGS.open311 else None
    with claim_folder(folder), _listen(FLAGS.host, FLAGS.port) as listener:
        describer = Describer(FLAGS.checkpoint, models.towers(FLAGS))
        app = create_app(folder, describer, limits, open311)
        _log.info("loading the models; the staff token is in %s", folder / TOKEN_FILE)
        describer(Image.new("RGB", (64, 64)))  # So that the first resident waits for no download.
        host, port = listener.getsockname()[:2]
        if not ipaddress.ip_address(host).is_loopback:
            _log.warning("plain HTTP shows the staff token to the network: use an HTTPS proxy")
        print(f"http://{f'[{host}]' if ':' in host else host}:{port}/", flush=True)
        config = uvicorn.Config(
            app,
            log_config=None,
            access_log=False,  # It would tie residents' addresses to their reports.
            server_header=False,
            timeout_graceful_shutdown=30,
        )
        uvicorn.Server(config).run([listener])


def _listen(host: str, port: int) -> socket.socket:
    """Before the models load, so that a port in use is known at once."""
    try:
        family, *_, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        return socket.create_server(address, family=family)
    except OSError as error:
        raise UserError(
            f"cannot listen on {host} port {port} ({error.strerror}): change --host or --port"
        ) from error
