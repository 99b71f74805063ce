"""Each stored format's number, with everything that a strict reader of it must know."""

from wherewhat.methods.settings import Config
from wherewhat.model.header import Header
from wherewhat.registry import BUILT_IN, method_named
from wherewhat.training.folder import CHECKPOINT_FORMAT, MODEL_FORMAT, Checkpoint

_PROSE = ("title", "description", "default")


def facts(model):
    """One line for each field, type, choice and limit in a pydantic model's schema."""
    schema = model.model_json_schema(mode="serialization")

    def lines(node, path):
        for key, value in node.items():
            if key == "$ref":
                yield from lines(schema["$defs"][value.rpartition("/")[2]], path)
            elif key == "properties":
                for name, inner in value.items():
                    yield from lines(inner, f"{path}.{name}")
            elif key in ("anyOf", "prefixItems"):
                for inner in value:
                    yield from lines(inner, path)
            elif key in ("items", "additionalProperties") and isinstance(value, dict):
                yield from lines(value, f"{path}[]")
            elif key not in (*_PROSE, "$defs", "required"):
                yield f"{path} {key} {value}"

    return set(lines(schema, ""))


def formats():
    methods = [method_named(name) for name in BUILT_IN]
    architectures = (facts(method.architecture_type) for method in methods)
    found = {
        "model": (MODEL_FORMAT.version, facts(Header).union(*architectures)),
        "checkpoint": (CHECKPOINT_FORMAT.version, Checkpoint.__annotations__),
        "settings": (
            Config.model_fields["format_version"].default,
            set().union(*(facts(method.settings) for method in methods)),
        ),
    }
    return {name: {"number": number, "facts": sorted(it)} for name, (number, it) in found.items()}
