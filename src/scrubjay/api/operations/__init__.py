"""Every operation. A handler's docstring is the text that agents, OpenAPI and the CLI's help show."""

from scrubjay.api.operations import contexts, learning, moving, reading, upkeep, writing
from scrubjay.api.registry import REGISTRY

_ORDER = [module.__name__ for module in (reading, contexts, writing, learning, moving, upkeep)]
OPERATIONS = dict(sorted(REGISTRY.items(), key=lambda item: _ORDER.index(item[1].handler.__module__)))
