//! Help and completions.

use std::fs;
use std::process::Command;

use crate::harness::{Ended, Sandbox};

#[test]
fn help_shows_only_the_examples_of_its_own_command() {
    let sandbox = Sandbox::new();
    let help = |line: &str| sandbox.run(&format!("{line} --help")).succeeded().stdout;
    let (all, put) = (help("tx"), help("tx put"));
    assert!(all.contains("Examples:") && all.contains("quorate tx submit HEX"), "{all}");
    assert!(put.contains("quorate tx put greeting") && !put.contains("tx submit HEX"), "{put}");
}

#[test]
fn bash_completes_commands_and_flags() {
    let sandbox = Sandbox::new();
    let script = sandbox.run("completions bash").succeeded().stdout;
    fs::write(sandbox.path("script"), script).unwrap();
    let complete = |words: &str| {
        let press_tab = format!(
            "source ./script; COMP_WORDS=(quorate {words}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1)); \
             _quorate quorate ${{COMP_WORDS[-1]}} ${{COMP_WORDS[-2]}}; echo ${{COMPREPLY[@]}}"
        );
        let mut bash = Command::new("bash");
        Ended::of(bash.args(["-c", &press_tab]).current_dir(sandbox.path(""))).succeeded().stdout
    };
    assert_eq!(complete("devn"), "devnet\n");
    assert_eq!(complete("tx put --if-v"), "--if-version\n");
    assert_eq!(complete("testnet --deploy k"), "kubernetes\n");
}
