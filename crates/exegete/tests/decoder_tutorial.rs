//! Runs docs/decoder-tutorial.md: saves the files that it shows, and compares its commands' output.

use std::fs;
use std::path::Path;
use std::process::Command;

#[test]
fn the_tutorial_works_as_written() {
    let page = include_str!("../../../docs/decoder-tutorial.md");
    let folder = tempfile::tempdir().unwrap();
    let programs = Path::new(env!("CARGO_BIN_EXE_exegete")).parent().unwrap();
    let path = format!("{}:{}", programs.display(), std::env::var("PATH").unwrap());
    let mut commands = 0;
    for pair in page.split("```").collect::<Vec<_>>().chunks_exact(2) {
        let (language, block) = pair[1].split_once('\n').unwrap();
        if language != "console" {
            let name = pair[0].rsplit('`').nth(1).unwrap();
            fs::write(folder.path().join(name), block).unwrap();
            continue;
        }
        for step in block.split("$ ").skip(1) {
            let (command, expected) = step.split_once('\n').unwrap();
            let mut shell = Command::new("sh");
            shell
                .args(["-c", &format!("{command} 2>&1")])
                .env("PATH", &path);
            let output = shell.current_dir(folder.path()).output().unwrap();
            let actual = String::from_utf8_lossy(&output.stdout);
            assert_eq!(actual.trim_end(), expected.trim_end(), "{command}");
            assert_eq!(
                output.status.success(),
                !expected.starts_with("error"),
                "{command}"
            );
            commands += 1;
        }
    }
    assert_eq!(commands, 5);
}
