//! Checks replies against the description, as far as the parts of JSON Schema that it uses go.
//! Unlike a validator, it also refuses a field that is not described.

use std::collections::BTreeSet;

use quorate::api::description;
use serde_json::Value;

use crate::fixture::{Reply, TestNode};

/// Each route's method, path and description.
pub fn operations() -> impl Iterator<Item = (reqwest::Method, &'static str, &'static Value)> {
    description()["paths"].as_object().unwrap().iter().map(|(path, methods)| {
        let (method, operation) = methods.as_object().unwrap().iter().next().unwrap();
        (method.to_uppercase().parse().unwrap(), path.as_str(), operation)
    })
}

fn fits(template: &str, path: &str) -> bool {
    let (wanted, given) = (template.split('/'), path.split('/'));
    (wanted.clone().count() == given.clone().count()
        || ["{key}", "{path}"].iter().any(|rest| template.ends_with(rest)))
        && wanted.zip(given).all(|(wanted, given)| wanted == given || wanted.starts_with('{'))
}

pub fn check(path: &str, status: u16, content_type: &str, body: &Value) {
    let exact = operations().find(|(_, template, _)| *template == path);
    let response = match exact.or_else(|| operations().find(|(_, it, _)| fits(it, path))) {
        Some((.., operation)) if status < 400 => &operation["responses"][status.to_string()],
        _ => &description()["components"]["responses"]["Problem"],
    };
    let schema = &response["content"][content_type]["schema"];
    assert!(conforms(schema, body), "{path} gave {status} {content_type}, undescribed: {body}");
}

fn conforms(schema: &Value, value: &Value) -> bool {
    if let Some(target) = schema["$ref"].as_str() {
        return conforms(description().pointer(&target[1..]).unwrap(), value);
    }
    if let Some(choices) = schema["oneOf"].as_array().or(schema["anyOf"].as_array()) {
        return choices.iter().any(|choice| conforms(choice, value));
    }
    let is = |kind: &str| {
        schema["type"] == kind
            || schema["type"].as_array().is_some_and(|all| all.contains(&kind.into()))
    };
    let is_only_a_description =
        schema.as_object().is_some_and(|all| all.keys().eq(["description"]));
    match value {
        _ if *schema == true || is_only_a_description => true,
        Value::Object(fields) => {
            let mut required = schema["required"].as_array().into_iter().flatten();
            let of =
                |name| schema["properties"].get(name).unwrap_or(&schema["additionalProperties"]);
            is("object")
                && required.all(|name| fields.contains_key(name.as_str().unwrap()))
                && fields.iter().all(|(name, field)| conforms(of(name), field))
        }
        Value::Array(items) => is("array") && items.iter().all(|it| conforms(&schema["items"], it)),
        Value::String(_) => {
            is("string")
                && schema.get("const").is_none_or(|only| only == value)
                && schema["enum"].as_array().is_none_or(|all| all.contains(value))
        }
        Value::Number(number) => is("number") || is("integer") && !number.is_f64(),
        Value::Bool(_) => is("boolean"),
        Value::Null => is("null"),
    }
}

#[test]
fn each_route_has_a_name_a_summary_a_reply_and_a_row_in_the_manual() {
    let manual = concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/http.md");
    let (manual, mut names) = (std::fs::read_to_string(manual).unwrap(), BTreeSet::new());
    for (_, path, operation) in operations() {
        assert!(names.insert(operation["operationId"].as_str().unwrap()), "{path}");
        assert!(operation["summary"] != "" && operation["responses"]["200"].is_object(), "{path}");
        let parameters = operation["parameters"].as_array().unwrap().iter();
        let in_path = parameters.filter(|parameter| parameter["in"] == "path").count();
        assert_eq!(in_path, path.matches('{').count(), "{path}");
        let listed = ["`", "?"].iter().any(|end| manual.contains(&format!("{path}{end}")));
        assert!(listed, "docs/http.md lacks {path}");
    }
    assert!(!description().to_string().contains("[`"), "a link of rustdoc's is left");
}

#[tokio::test]
async fn the_description_is_served_and_all_else_is_a_problem() {
    let node = TestNode::ledger().await;
    assert_eq!(node.get("/openapi.json").await.ok(), *description());
    node.get("/v2/status").await.problem(404, "unknown_route", "/v2/status");
    let wrong_method = Reply::to(node.request(reqwest::Method::DELETE, "/v1/status")).await;
    assert_eq!(wrong_method.headers["allow"], "GET,HEAD");
    wrong_method.problem(405, "method_not_allowed", "takes GET");
    node.get("/v1/transactions").await.problem(405, "method_not_allowed", "takes POST");
    node.post("/v1/transactions?wait=yes", vec![]).await.problem(400, "bad_request", "`commit`");
    for (path, cause) in [
        ("/v1/kv/a?prove=true", "`prove`"),
        ("/v1/kv/a?min_height=-1", "min_height"),
        ("/v1/kv/%ff", "UTF-8"),
        (&format!("/v1/kv/{}", "k".repeat(257)), "257"),
        ("/v1/blocks/latest", "latest"),
        ("/v1/blocks/1?proof=true", "`proof`"),
        ("/v1/status?proof=true", "`proof`"),
        ("/v1/catalog?dataspace=0", "`dataspace`"),
        ("/v1/accounts/abc", "64 hex digits"),
        ("/v1/transactions/abc", "64 hex digits"),
        ("/v1/events?from=x", "from"),
    ] {
        node.get(path).await.problem(400, "bad_request", cause);
    }
    node.stop().await;
}
