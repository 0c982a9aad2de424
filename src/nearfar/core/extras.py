"""The message for a package that only an extra installs."""

from importlib.util import find_spec

from nearfar.core.errors import UsageError


def require_extra(extra: str, purpose: str, *modules: str) -> None:
    """Raise UsageError unless these top-level modules are installed. Nothing is imported."""
    if not all(map(find_spec, modules)):
        raise UsageError(f"{purpose} needs the {extra} extra: in nearfar's folder, pip install '.[{extra}]'")
