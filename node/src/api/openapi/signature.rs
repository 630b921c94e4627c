//! What a handler's arguments and result say of its route. A handler with a type that can't
//! describe itself does not compile into the table of routes.

use axum::Json;
use axum::body::Body;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode};
use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde_json::{Value, json};

use super::Operation;
use crate::api::access::Viewer;
use crate::api::body::JsonBody;
use crate::api::error::{ApiError, InPath, InQuery};
use crate::api::hydration::Hydration;

const JSON: &str = "application/json";

/// An argument of a handler.
pub(in crate::api) trait Input {
    fn describe(_: &mut Operation) {}
}

impl<S> Input for State<S> {}
impl Input for Viewer {}
impl Input for HeaderMap {}
impl Input for Hydration {}

impl<T: JsonSchema> Input for JsonBody<T> {
    fn describe(operation: &mut Operation) {
        let content = json!({ JSON: { "schema": whole_schema::<T>() } });
        operation.fields["requestBody"] = json!({ "required": true, "content": content });
    }
}

impl Input for Body {
    fn describe(operation: &mut Operation) {
        let bytes = json!({ "schema": { "type": "string", "format": "binary" } });
        operation.fields["requestBody"] =
            json!({ "content": { "application/octet-stream": bytes } });
    }
}

impl<T: JsonSchema> Input for InQuery<T> {
    fn describe(operation: &mut Operation) {
        let query = whole_schema::<T>();
        for (name, schema) in query["properties"].as_object().into_iter().flatten() {
            let required =
                query["required"].as_array().is_some_and(|all| all.contains(&json!(name)));
            operation.parameter("query", name, required, schema.clone());
        }
    }
}

/// `T` is the one parameter, or a tuple of all in the path's order.
impl<T: JsonSchema> Input for InPath<T> {
    fn describe(operation: &mut Operation) {
        let (whole, path) = (whole_schema::<T>(), operation.path);
        let schemas = whole["prefixItems"].as_array().cloned().unwrap_or_else(|| vec![whole]);
        let names = path.split('/').filter_map(|step| step.strip_prefix('{')?.strip_suffix('}'));
        for (name, mut schema) in names.zip(schemas) {
            if schema["type"] == "string" {
                schema["minLength"] = 1.into();
            }
            operation.parameter("path", name, true, schema);
        }
    }
}

/// The schema of what a request may give for `T`, with no references.
fn whole_schema<T: JsonSchema>() -> Value {
    let settings = SchemaSettings::draft2020_12().with(|it| it.inline_subschemas = true);
    settings.into_generator().subschema_for::<T>().into()
}

/// The result of a handler that answers in JSON.
pub(in crate::api) trait Reply {
    fn describe(operation: &mut Operation);
}

impl<T: Reply> Reply for Result<T, ApiError> {
    fn describe(operation: &mut Operation) {
        T::describe(operation);
    }
}

impl<T: JsonSchema> Reply for Json<T> {
    fn describe(operation: &mut Operation) {
        let schema = operation.schema_of::<T>();
        operation.reply(200, "Success.", JSON, json!({ "schema": schema }));
    }
}

/// Only a submission chooses its status.
impl<T: JsonSchema> Reply for (StatusCode, Json<T>) {
    fn describe(operation: &mut Operation) {
        let content = json!({ "schema": operation.schema_of::<T>() });
        operation.reply(200, "The outcome is final.", JSON, content.clone());
        operation.reply(202, "A transaction is pending or dropped, and may commit.", JSON, content);
    }
}

/// An async function of `Arguments`.
pub(in crate::api) trait Signature<Arguments> {
    type Output;

    fn describe_inputs(operation: &mut Operation);
}

macro_rules! signature {
    ($($argument:ident)*) => {
        impl<F, R, $($argument: Input),*> Signature<($($argument,)*)> for F
        where
            F: FnOnce($($argument),*) -> R,
            R: Future,
        {
            type Output = R::Output;

            fn describe_inputs(_operation: &mut Operation) {
                $($argument::describe(_operation);)*
            }
        }
    };
}

signature!();
signature!(A);
signature!(A B);
signature!(A B C);
signature!(A B C D);
signature!(A B C D E);
