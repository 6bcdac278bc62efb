"""A JSON Schema of strategies as people write them, for editors."""

from typing import Any

from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue, models_json_schema
from pydantic_core import core_schema

from tilewright.strategy.document import SCHEMA_KEY
from tilewright.strategy.match import BODY_WORDS
from tilewright.strategy.model import Strategy
from tilewright.strategy.parameters import EXPRESSION
from tilewright.strategy.steps import STEP_TYPES
from tilewright.strategy.values import Node

PARAMETER = {"type": "string", "pattern": EXPRESSION.pattern}


def _reference(name: str) -> JsonSchemaValue:
    return {"$ref": f"#/$defs/{name}"}


def _or_parameter(schema: JsonSchemaValue) -> JsonSchemaValue:
    return {"anyOf": [schema, PARAMETER]}


class _AsWritten(GenerateJsonSchema):
    """Allows `$name` or an expression wherever a number, a boolean or a keyword goes."""

    def int_schema(self, schema: core_schema.IntSchema) -> JsonSchemaValue:
        return _or_parameter(super().int_schema(schema))

    def bool_schema(self, schema: core_schema.BoolSchema) -> JsonSchemaValue:
        return _or_parameter(super().bool_schema(schema))

    def literal_schema(self, schema: core_schema.LiteralSchema) -> JsonSchemaValue:
        return _or_parameter(super().literal_schema(schema))

    def tagged_union_schema(self, schema: core_schema.TaggedUnionSchema) -> JsonSchemaValue:
        return {"anyOf": [self.generate_inner(choice) for choice in schema["choices"].values()]}

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def json_schema() -> dict[str, Any]:
    models: list[type[Node]] = [Strategy, *STEP_TYPES.values()]
    _, schema = models_json_schema(
        [(model, "validation") for model in models], schema_generator=_AsWritten
    )
    definitions = schema["$defs"]
    definitions["Step"] = _step(definitions)
    for holder in ("Strategy", "KernelStrategy", "Greedy"):
        definitions[holder]["properties"]["steps"]["items"] = _reference("Step")
    definitions["KernelStrategy"] = {"anyOf": [{"type": "string"}, definitions["KernelStrategy"]]}
    op_names = definitions["Match"]["properties"]["op"]
    definitions["Match"] = {"anyOf": [op_names, definitions["Match"]]}
    one_criterion = definitions["Body"] | {"minProperties": 1, "maxProperties": 1}
    definitions["Body"] = {"anyOf": [{"enum": list(BODY_WORDS)}, PARAMETER, one_criterion]}
    root = definitions.pop("Strategy")
    root["properties"][SCHEMA_KEY] = {"type": "string", "description": "For editors only."}
    return {"$schema": _AsWritten.schema_dialect, **root, "$defs": definitions}


def _step(definitions: dict[str, Any]) -> JsonSchemaValue:
    names = {kind: model.__name__ for kind, model in STEP_TYPES.items()}
    bare = [kind for kind, name in names.items() if not definitions[name].get("required")]
    keys = {kind: _reference(name) for kind, name in names.items()}
    with_keys = {
        "type": "object",
        "properties": keys | {kind: {"anyOf": [keys[kind], {"type": "null"}]} for kind in bare},
        "additionalProperties": False,
        "minProperties": 1,
        "maxProperties": 1,
    }
    return {"anyOf": [{"enum": bare}, with_keys]}
