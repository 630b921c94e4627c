//! Puts the examples of `examples.txt` in the help of the commands that they show.

use clap::Command;

/// Paragraphs of a comment and its commands.
const EXAMPLES: &str = include_str!("examples.txt");

/// `command`, with examples in the help of its subcommands at every depth.
pub fn add_to(command: Command) -> Command {
    let path = command.get_name().to_owned();
    add_below(command, &path)
}

fn add_below(command: Command, path: &str) -> Command {
    command.mut_subcommands(|command| {
        let path = format!("{path} {}", command.get_name());
        let command = match help_for(&path) {
            Some(examples) => {
                let own = command.get_after_help().map(|own| format!("{own}\n\n"));
                command.after_help(own.unwrap_or_default() + &examples)
            }
            None => command,
        };
        add_below(command, &path)
    })
}

fn help_for(path: &str) -> Option<String> {
    let calls = |line: &str| {
        line.strip_prefix(path).is_some_and(|rest| rest.is_empty() || rest.starts_with(' '))
    };
    let shown = EXAMPLES.split("\n\n").filter(|example| example.lines().any(calls));
    let shown: Vec<_> =
        shown.map(|example| format!("  {}", example.trim_end().replace('\n', "\n  "))).collect();
    (!shown.is_empty()).then(|| format!("Examples:\n{}", shown.join("\n\n")))
}

#[cfg(test)]
mod tests {
    use clap::{CommandFactory, Parser};

    use super::*;
    use crate::cli::Cli;
    use crate::home::SecretKey;

    #[test]
    fn every_example_is_a_valid_call() {
        let key = SecretKey::generate().public_key().to_string();
        for line in EXAMPLES.lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
            let call = line.replace("KEY", &key).replace("HASH", &key).replace("HEX", "00");
            let words = call.split(' ').take_while(|word| *word != ">");
            if let Err(error) = Cli::try_parse_from(words) {
                panic!("{line}\n{error}");
            }
        }
    }

    #[test]
    fn every_command_has_an_example() {
        for command in Cli::command().get_subcommands().map(Command::get_name) {
            assert!(help_for(&format!("quorate {command}")).is_some(), "`{command}` has none");
        }
    }
}
