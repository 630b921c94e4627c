//! `quorate completions`.

use anyhow::Result;
use clap_complete::Shell;

use super::output::print_text;

#[derive(clap::Args)]
pub struct Args {
    /// The shell that is to read the script.
    #[arg(value_enum)]
    shell: Shell,
}

pub fn run(Args { shell }: Args, mut command: clap::Command) -> Result<()> {
    // Not straight to standard output, where a reader that leaves would make it panic.
    let (name, mut script) = (command.get_name().to_owned(), Vec::new());
    clap_complete::generate(shell, &mut command, name, &mut script);
    print_text(&String::from_utf8(script)?)
}
