"""What all public functions share: checked arguments, progress bars, and what to install."""

import functools
import inspect
import pkgutil
from collections.abc import Callable
from typing import Any, NoReturn

from edge_derm.data.discovery.reading import Reading
from edge_derm.system.arguments import check_arguments, keywords_of
from edge_derm.system.displays import progress_for_a_person
from edge_derm.system.installation import not_installed, require_pytorch
from edge_derm.system.threads import choose_wait_policy

# These would read the data, or write files, before they first import torch.
_NEED_TORCH = {"demo", "export", "report", "reproduce", "shrink", "train"}


def _missing_package(error: ModuleNotFoundError) -> str:
    package = (error.name or "edge_derm").partition(".")[0]
    if package == "edge_derm":
        raise error
    return f"the package {package}"


def _public_function(function: Callable[..., Any]) -> Callable[..., Any]:
    name, signature = function.__name__, inspect.signature(function)

    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        check_arguments(name, signature, args, kwargs)
        if name in _NEED_TORCH:
            require_pytorch(f"`{name}`")
        try:
            with progress_for_a_person():
                return function(*args, **kwargs)
        except ModuleNotFoundError as error:
            raise not_installed(f"`{name}`", _missing_package(error)) from error

    call.__module__ = "edge_derm"  # Where pickle finds it again.
    if function.__doc__ and Reading.__annotations__.keys() <= keywords_of(signature).keys():
        call.__doc__ = "\n\n".join(inspect.getdoc(each) or "" for each in (function, Reading))
    return call


def public(name: str, module: str) -> Any:
    """The function or type of that name, as `edge_derm` offers it."""
    if name in _NEED_TORCH:
        choose_wait_policy()
    try:
        found = pkgutil.resolve_name(f"{module}:{name}")
    except ModuleNotFoundError as error:
        refusal = not_installed(f"`{name}`", _missing_package(error))

        # Raising here would break `help(edge_derm)` and `from edge_derm import *`.
        def unavailable(*_args: object, **_kwargs: object) -> NoReturn:
            raise refusal

        unavailable.__doc__ = str(refusal)
        return unavailable
    return found if isinstance(found, type) else _public_function(found)
