//! Writes results to standard output, and remarks and progress to standard error.

use std::io::{self, ErrorKind, Write};

use anyhow::{Context, Result};
use indicatif::{ProgressBar, ProgressStyle};
use serde::Serialize;
use serde_json::Value;

use crate::backup::Progress;

/// How results are printed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Output {
    /// One `name: value` to a line.
    Text,
    /// One JSON object.
    Json,
}

impl Output {
    pub fn print(self, result: &impl Serialize) -> Result<()> {
        let mut text = String::new();
        match self {
            Self::Json => text = serde_json::to_string_pretty(result)? + "\n",
            Self::Text => write_fields(&serde_json::to_value(result)?, 0, &mut text),
        }
        print_text(&text)
    }
}

/// A reader that has left, as `head` does, is no failure of the command.
pub fn print_text(text: &str) -> Result<()> {
    let mut stdout = io::stdout().lock();
    match stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        written => written.context("can't write to standard output"),
    }
}

/// Tells the user something that is not a result. It may quote a file or a node.
pub fn remark(text: &str) {
    for line in text.lines() {
        // With standard error closed there is nobody left to tell.
        let _ = writeln!(io::stderr(), "{}", escape(line));
    }
}

/// A line for each stage, and on a terminal a bar.
#[derive(Default)]
pub struct Stages(Option<ProgressBar>);

impl Progress for Stages {
    fn stage(&mut self, what: &str) {
        self.0 = None;
        remark(what);
    }

    fn bytes(&mut self, done: u64, total: u64) {
        let style = || ProgressStyle::with_template("{wide_bar} {bytes}/{total_bytes}, {eta} left");
        let bar = || ProgressBar::new(total).with_style(style().expect("the template is valid"));
        self.0.get_or_insert_with(bar).set_position(done);
    }
}

/// Spells out what a terminal would obey or hide.
pub fn escape(text: &str) -> String {
    let reorders = |letter| matches!(letter, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let mut escaped = String::with_capacity(text.len());
    for letter in text.chars() {
        if letter.is_control() || reorders(letter) {
            escaped.extend(letter.escape_default());
        } else {
            escaped.push(letter);
        }
    }
    escaped
}

/// `word`, in a form that a shell reads back as one word.
pub fn shell_word(word: &str) -> String {
    let plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-_./:".contains(&byte);
    if word.bytes().all(plain) {
        return word.to_owned();
    }
    format!("'{}'", word.replace('\'', r"'\''"))
}

fn write_fields(value: &Value, indent: usize, text: &mut String) {
    let fields: Vec<(String, &Value)> = match value {
        Value::Object(fields) => {
            fields.iter().map(|(name, field)| (escape(name) + ":", field)).collect()
        }
        Value::Array(items) => items.iter().map(|item| ("-".to_owned(), item)).collect(),
        other => vec![(String::new(), other)],
    };
    for (label, field) in fields {
        text.push_str(&" ".repeat(indent));
        text.push_str(&label);
        match one_line(field) {
            Some(line) => text.extend([" ", &line, "\n"]),
            None => {
                text.push('\n');
                write_fields(field, indent + 2, text);
            }
        }
    }
}

fn one_line(value: &Value) -> Option<String> {
    match value {
        Value::Object(fields) if !fields.is_empty() => None,
        Value::Array(items) if !items.is_empty() => None,
        Value::Null | Value::Object(_) | Value::Array(_) => Some("none".to_owned()),
        Value::String(text) => Some(escape(text)),
        other => Some(other.to_string()),
    }
}
