//! JSON Schemas from the tables of fields and keys. They describe the standard spellings; `check` has the last word.

use crate::audit::record::Basis;
use crate::audit::record::fields::{self, FIELDS, Field};
use crate::common::json::Json;
use crate::common::quantity::MAX_TOKENS;
use crate::estimator::gpu;
use crate::estimator::model::catalogue;
use crate::estimator::scenario::{Domain, Key, LoraTargets, MOST_JOB_TOKENS, Modules, Policy};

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
            fields::FieldKind::Text => of_type("string", vec![("pattern", r"\S".into())]),
            fields::FieldKind::Date => of_type("string", vec![("pattern", r"^\d{4}-\d{2}-\d{2}([Tt ].+)?$".into())]),
            fields::FieldKind::Positive => of_type("number", vec![("exclusiveMinimum", 0u32.into())]),
            fields::FieldKind::NotNegative => of_type("number", vec![("minimum", 0u32.into())]),
            fields::FieldKind::Basis => one_of(Basis::NAMES),
            fields::FieldKind::Scenario => any_of(vec![scenario_object(), of_type("string", vec![])]),
            fields::FieldKind::Version => Json::object([("const", 1u32.into())]),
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
    let property = |key: &Key| {
        let about = key.description();
        let mut schema = described(about.label, about.help, !key.is_required(), key_schema(about.domain));
        if about.default != Json::Null {
            schema.set("default", about.default);
        }
        // measure.py reads this. A keyword of our own would make strict validators refuse the schema.
        if let Some(mode) = key.scope().only_mode() {
            schema.set("$comment", format!("Only in {mode}.").into());
        }
        (key.name(), schema)
    };
    let required: Vec<&str> = Key::ALL.iter().filter(|key| key.is_required()).map(|key| key.name()).collect();
    closed_object(&required, Json::object(Key::ALL.iter().map(property)))
}

fn key_schema(domain: Domain) -> Json {
    let range = |name, least: f64, most: f64| of_type(name, vec![("minimum", least.into()), ("maximum", most.into())]);
    match domain {
        Domain::Model => any_of(vec![one_of(&catalogue::names()), of_type("object", vec![])]),
        Domain::Gpu => {
            let part = |name| match name {
                "name" => (name, of_type("string", vec![])),
                "bf16" => (name, of_type("boolean", vec![])),
                _ => (name, any_of(vec![range("number", 1e-6, 1e9), of_type("null", vec![])])),
            };
            any_of(vec![one_of(&gpu::names()), closed_object(&["vram_gib"], Json::object(gpu::KEYS.map(part)))])
        }
        Domain::Policy => {
            let run = Json::object([("policy", one_of(Policy::NAMES)), ("layers", range("integer", 0.0, 1024.0))]);
            any_of(vec![
                one_of(Policy::NAMES),
                of_type("array", vec![("items", closed_object(&["policy", "layers"], run))]),
            ])
        }
        Domain::Targets => {
            let modules = of_type("array", vec![("items", one_of(&Modules::known().collect::<Vec<_>>()))]);
            any_of(vec![one_of(LoraTargets::NAMES), modules])
        }
        Domain::Prices => {
            let names = ("propertyNames", one_of(&gpu::names()));
            of_type("object", vec![names, ("additionalProperties", range("number", 0.0, 1e9))])
        }
        Domain::JobTokens => {
            let typed = of_type("string", vec![("pattern", r"^[\d,_.]+ ?[kKmMbBtT]?$".into())]);
            any_of(vec![range("integer", 1.0, MOST_JOB_TOKENS), typed])
        }
        Domain::Text => of_type("string", vec![]),
        Domain::Tokens => {
            let typed = of_type("string", vec![("pattern", r"^[\d,_.]+ ?[kKmM]?$".into())]);
            any_of(vec![range("integer", 1.0, MAX_TOKENS.into()), typed])
        }
        Domain::Whole(least, most) => range("integer", least.into(), most.into()),
        Domain::Number(least, most) => range("number", least, most),
        Domain::Choice(names) => one_of(names),
        Domain::Switch => of_type("boolean", vec![]),
    }
}
