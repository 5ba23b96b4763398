"""Self-contained HTML pages. Every value is escaped, so users' text stays text."""

from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from tagmend_train.runtime.files import write_text


def render_page(template: str, path: Path, **values: Any) -> None:
    environment = Environment(loader=PackageLoader(__name__, "."), autoescape=True, undefined=StrictUndefined)
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    write_text(path, environment.get_template(template).render(values))
