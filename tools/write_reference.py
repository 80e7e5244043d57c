"""Print docs/api.md, from the public docstrings."""

import inspect
import re
from collections.abc import Callable

import dbn
from dbn._base.arguments import ATTRIBUTES

ESTIMATORS = [
    dbn.RBM,
    dbn.ConditionalRBM,
    dbn.DBM,
    dbn.DBN,
    dbn.DBNClassifier,
    dbn.DBNRegressor,
    dbn.DeepAutoencoder,
]
TABLE_MODELS = [dbn.RBMSynthesizer, dbn.RBMImputer, dbn.RBMOutlierDetector]
INTRODUCTION = """# API reference

Made from the docstrings by `python tools/write_reference.py > docs/api.md`. Only these names are
public. The estimators also have scikit-learn's usual methods, such as `get_params`, `set_output`,
`fit_transform` and, for the classifier and the regressor, `score`.
"""


def _markdown(docstring: str) -> str:
    """Turn the NumPy style's sections into lists."""

    def entry(found: re.Match[str]) -> str:
        kind = f" ({found[2]})" if found[2] else ""
        return f"- `{found[1]}`{kind}: {' '.join(found[3].split())}\n"

    text = re.sub(r"^(\w+)\n-+\n", r"\1:\n\n", docstring.replace("``", "`") + "\n", flags=re.M)
    return re.sub(r"^(\w[\w, ]*?)(?: : (.*))?\n((?:    .*\n)+)", entry, text, flags=re.M).strip()


def _call(name: str, function: Callable[..., object]) -> str:
    signature = inspect.signature(function)
    bare = [
        p.replace(annotation=p.empty) for p in signature.parameters.values() if p.name != "self"
    ]
    return f"`{name}{inspect.Signature(bare)}`"


def _estimator(kind: type, seen: dict[object, str]) -> list[str]:
    summary = inspect.getdoc(kind) or ""
    if kind in ESTIMATORS:  # whose arguments are listed once for all
        summary = summary.partition("\nParameters\n")[0]
    parts = [f"## {kind.__name__}", _call(f"dbn.{kind.__name__}", kind), _markdown(summary)]
    for name in dir(kind):
        owner = next(base for base in kind.__mro__ if name in vars(base) or base is object)
        member = inspect.unwrap(vars(owner).get(name, print))
        function = member.fget if isinstance(member, property) else member
        if name.startswith("_") or not getattr(function, "__module__", "").startswith("dbn"):
            continue
        title = f"`{name}`" if isinstance(member, property) else _call(name, member)
        first = seen.setdefault(member, kind.__name__)
        text = (
            _markdown(inspect.getdoc(member) or "")
            if first == kind.__name__
            else f"As for {first}."
        )
        parts.append(f"**{title}**: {text}")
    return parts


def reference() -> str:
    """Return the whole page."""
    entries = (
        entry
        for kind in ESTIMATORS
        for entry in re.findall(r"^(\w+) : default=.*\n((?:    .*\n)+)", kind.__doc__ or "", re.M)
    )
    arguments = [f"- `{name}`: {' '.join(text.split())}" for name, text in dict.fromkeys(entries)]
    parts = [INTRODUCTION.strip(), "## Arguments of the estimators", "\n".join(arguments)]
    parts.append(_markdown(ATTRIBUTES))
    seen: dict[object, str] = {}
    for kind in ESTIMATORS + TABLE_MODELS:
        parts += _estimator(kind, seen)
    for module in (dbn, dbn.datasets, dbn.plot):
        parts.append(f"## {'Options, results and files' if module is dbn else module.__name__}")
        for name in module.__all__:
            member = getattr(module, name)
            if callable(member) and member not in ESTIMATORS + TABLE_MODELS:
                is_warning = isinstance(member, type) and issubclass(member, Warning)
                call = [] if is_warning else [_call(f"{module.__name__}.{name}", member)]
                parts += [f"### {name}", *call, _markdown(inspect.getdoc(member) or "")]
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    print(reference(), end="")
