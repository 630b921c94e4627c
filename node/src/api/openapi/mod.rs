//! `/openapi.json`, made from the table of routes and the types in each handler's signature.

mod signature;

use std::sync::LazyLock;

use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, SchemaGenerator};
use serde_json::{Value, json};

pub(super) use signature::{Reply, Signature};

use super::json::Problem;
use super::{gate, routes};

const ABOUT: &str = "The HTTP API of a quorate node. Hashes and keys are hex, and 64-bit amounts \
    are decimal strings. A node may ask for a bearer token, and a restricted dataspace does.";

/// The API's description, in OpenAPI 3.1.
pub fn description() -> &'static Value {
    static DESCRIPTION: LazyLock<Value> = LazyLock::new(generate);
    &DESCRIPTION
}

fn generate() -> Value {
    let settings = SchemaSettings::draft2020_12().for_serialize();
    let settings = settings.with(|it| it.definitions_path = "/components/schemas".into());
    let mut schemas = settings.into_generator();
    let mut paths = json!({});
    for route in routes::all() {
        let path = route.path.replace('*', "");
        let failure = json!({ "$ref": "#/components/responses/Problem" });
        let fields = json!({
            "operationId": route.name,
            "summary": route.summary,
            "parameters": [],
            "responses": { "4XX": failure, "5XX": failure },
        });
        let mut operation = Operation { path: &path, schemas: &mut schemas, fields };
        route.describers.iter().for_each(|describe| describe(&mut operation));
        let mut fields = operation.fields;
        fields["responses"].sort_all_objects();
        if gate::is_open(&path) {
            fields["security"] = json!([]);
        }
        paths[&path][route.method.as_str().to_lowercase()] = fields;
    }
    let problem = json!({
        "description": "The request failed. Match on `code`.",
        "headers": {
            "Retry-After": {
                "description": "With 429 and 503: the seconds to wait.",
                "schema": { "type": "integer" },
            },
        },
        "content": { "application/problem+json": { "schema": schemas.subschema_for::<Problem>() } },
    });
    let mut document = json!({
        "openapi": "3.1.0",
        "info": { "title": "quorate", "version": env!("CARGO_PKG_VERSION"), "description": ABOUT },
        "security": [{}, { "token": [] }],
        "paths": paths,
        "components": {
            "securitySchemes": { "token": { "type": "http", "scheme": "bearer" } },
            "responses": { "Problem": problem },
            "schemas": schemas.take_definitions(true),
        },
    });
    unlink(&mut document);
    document
}

/// One route's description, while it is being put together.
pub(super) struct Operation<'a> {
    path: &'a str,
    schemas: &'a mut SchemaGenerator,
    fields: Value,
}

impl Operation<'_> {
    /// A reference to the schema of `T` in replies.
    pub fn schema_of<T: JsonSchema>(&mut self) -> Value {
        self.schemas.subschema_for::<T>().into()
    }

    /// Adds a parameter of the `place` "path", "query" or "header".
    pub fn parameter(&mut self, place: &str, name: &str, required: bool, mut schema: Value) {
        let about = schema.as_object_mut().and_then(|schema| schema.remove("description"));
        let mut parameter =
            json!({ "name": name, "in": place, "required": required, "schema": as_text(schema) });
        if let Some(about) = about {
            parameter["description"] = about;
        }
        self.fields["parameters"].as_array_mut().expect("it began as a list").push(parameter);
    }

    /// Restricts a parameter that has been added.
    pub fn narrow(&mut self, name: &str, pattern: &str) {
        let all = self.fields["parameters"].as_array_mut().into_iter().flatten();
        all.filter(|it| it["name"] == name).for_each(|it| it["schema"]["pattern"] = pattern.into());
    }

    /// Adds a successful reply.
    pub fn reply(&mut self, status: u16, about: &str, media_type: &str, content: Value) {
        self.fields["responses"][status.to_string()] =
            json!({ "description": about, "content": { media_type: content } });
    }

    /// Says more than the summary does.
    pub fn explain(&mut self, text: &str) {
        self.fields["description"] = text.into();
    }
}

/// A field's schema as a parameter's: text has no null, and a number has the range of its type.
fn as_text(mut schema: Value) -> Value {
    if let Some(choice) =
        schema.pointer("/anyOf/0").filter(|_| schema["anyOf"][1]["type"] == "null")
    {
        return as_text(choice.clone());
    }
    if let Some(kind) = schema.pointer("/type/0").cloned() {
        schema["type"] = kind;
    }
    if let Some(Value::Array(choices)) = schema.get_mut("enum") {
        choices.retain(|choice| !choice.is_null());
    }
    let most = match schema["format"].as_str() {
        Some("uint32") => u32::MAX.into(),
        Some("uint64" | "uint") => u64::MAX,
        _ => return schema,
    };
    if schema.get("maximum").is_none() {
        schema["maximum"] = most.into();
    }
    schema
}

/// Descriptions are doc comments, whose links lead nowhere outside rustdoc.
fn unlink(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            if let Some(Value::String(text)) = fields.get_mut("description") {
                *text = without_links(text);
            }
            fields.values_mut().for_each(unlink);
        }
        Value::Array(items) => items.iter_mut().for_each(unlink),
        _ => {}
    }
}

fn without_links(mut text: &str) -> String {
    let mut plain = String::new();
    while let Some((before, rest)) = text.split_once('[')
        && let Some((label, after)) = rest.split_once(']')
    {
        plain.extend([before, label]);
        let target = after.strip_prefix('(').and_then(|target| target.split_once(')'));
        text = target.map_or(after, |(_, after)| after);
    }
    plain + text
}
