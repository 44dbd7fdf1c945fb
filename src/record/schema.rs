//! JSON Schemas from the tables of fields and keys. They describe the standard spellings; `check` has the last word.

use super::fields::{self, FIELDS, Field};
use crate::json::Json;
use crate::model::{gpu, presets};
use crate::quantity::MAX_TOKENS;
use crate::scenario::Policy;
use crate::scenario::keys::{KEYS, Key, Kind};

const DRAFT: &str = "http://json-schema.org/draft-07/schema#";

fn of_type(name: &str, rules: Vec<(&str, Json)>) -> Json {
    Json::object([("type", name.into())].into_iter().chain(rules))
}

fn one_of(names: &[&str]) -> Json {
    Json::object([("enum", Json::array(names.iter().copied()))])
}

fn any_of(schemas: Vec<Json>) -> Json {
    Json::object([("anyOf", Json::Array(schemas))])
}

fn described(title: &str, help: &str, optional: bool, schema: Json) -> Json {
    let schema = if optional { any_of(vec![schema, of_type("null", vec![])]) } else { schema };
    Json::Object(
        [Json::object([("title", title.into()), ("description", help.into())]).members(), schema.members()].concat(),
    )
}

fn published(title: &str, schema: &Json) -> Json {
    Json::Object(
        [Json::object([("$schema", DRAFT.into()), ("title", title.into())]).members(), schema.members()].concat(),
    )
}

pub fn record() -> Json {
    let property = |field: &Field| {
        let schema = match field.kind {
            fields::Kind::Text => of_type("string", vec![("pattern", r"\S".into())]),
            fields::Kind::Date => of_type("string", vec![("pattern", r"^\d{4}-\d{2}-\d{2}([Tt ].+)?$".into())]),
            fields::Kind::Positive => of_type("number", vec![("exclusiveMinimum", 0u32.into())]),
            fields::Kind::NotNegative => of_type("number", vec![("minimum", 0u32.into())]),
            fields::Kind::Basis => one_of(&fields::BASES),
            fields::Kind::Scenario => any_of(vec![scenario_object(), of_type("string", vec![])]),
            fields::Kind::Version => Json::object([("const", 1u32.into())]),
        };
        (field.key, described(field.label, field.help, !field.required, schema))
    };
    let with_unit = format!("({})$", fields::UNITS.join("|"));
    let rules = vec![
        ("required", Json::array(FIELDS.iter().filter(|field| field.required).map(|field| field.key))),
        ("properties", Json::object(FIELDS.iter().map(property))),
        (
            "patternProperties",
            Json::object([(with_unit.as_str(), any_of(vec![of_type("number", vec![]), of_type("null", vec![])]))]),
        ),
    ];
    published("Recompute Tax audit record", &of_type("object", rules))
}

pub fn scenario() -> Json {
    published("Recompute Tax scenario", &scenario_object())
}

fn closed_object(required: &[&str], properties: Json) -> Json {
    let required = Json::array(required.iter().copied());
    of_type("object", vec![("required", required), ("properties", properties), ("additionalProperties", false.into())])
}

fn scenario_object() -> Json {
    const REQUIRED: [&str; 2] = ["model", "sequence_length"];
    let property = |key: &Key| {
        let mut schema = described(key.label, key.help, !REQUIRED.contains(&key.name), key_schema(key));
        match key.default {
            "" => {}
            "false" => schema.set("default", false.into()),
            default => schema.set("default", Json::typed(default)),
        }
        (key.name, schema)
    };
    closed_object(&REQUIRED, Json::object(KEYS.iter().map(property)))
}

fn key_schema(key: &Key) -> Json {
    let range = |name, least: f64, most: f64| of_type(name, vec![("minimum", least.into()), ("maximum", most.into())]);
    match key.kind {
        Kind::Model => any_of(vec![one_of(&presets::names()), of_type("object", vec![])]),
        Kind::Gpu => {
            let part = |name| match name {
                "name" => (name, of_type("string", vec![])),
                "bf16" => (name, of_type("boolean", vec![])),
                _ => (name, any_of(vec![range("number", 1e-6, 1e9), of_type("null", vec![])])),
            };
            any_of(vec![one_of(&gpu::names()), closed_object(&["vram_gib"], Json::object(gpu::KEYS.map(part)))])
        }
        Kind::Policy => {
            let run = Json::object([("policy", one_of(Policy::NAMES)), ("layers", range("integer", 0.0, 1024.0))]);
            any_of(vec![
                one_of(Policy::NAMES),
                of_type("array", vec![("items", closed_object(&["policy", "layers"], run))]),
            ])
        }
        Kind::Tokens => {
            let typed = of_type("string", vec![("pattern", r"^[\d,_.]+ ?[kKmM]?$".into())]);
            any_of(vec![range("integer", 1.0, MAX_TOKENS.into()), typed])
        }
        Kind::Whole(least, most) => range("integer", least.into(), most.into()),
        Kind::Number(least, most) => range("number", least, most),
        Kind::Choice(names) => one_of(names),
        Kind::Switch => of_type("boolean", vec![]),
    }
}
