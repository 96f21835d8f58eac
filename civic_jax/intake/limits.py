"""How much the service takes from the public."""

import dataclasses


@dataclasses.dataclass(frozen=True)
class Limits:
    """The defaults leave room for any phone's photo.

    Attributes:
      megabytes, megapixels: of one upload.
      rate: the requests that one address may post in a minute, without the staff token.
      queue: the photos that may be waiting for the model or in it.
    """

    megabytes: int = 25
    megapixels: int = 65
    rate: int = 120
    queue: int = 32
