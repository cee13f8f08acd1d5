//! Runs the commands of the manual: every block that is fenced as `sh`.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::llvm::{self, Llvm};
use crate::{process, workspace};

/// Makes the files that the pages speak of. `$1` is LLVM's source.
const SET_UP: &str = r#"
printf 'namespace ns { __attribute__((noinline)) long parse(long n) { long s = 1; for (long i = 0; i < n; i++) s = s * 31 + i; return s; } }
int main(int n, char **) { return ns::parse(200000000L * n) == 7; }' | g++ -x c++ -O1 -g - -o server
cp server a.out
perf record --quiet -e cpu-clock -o perf.data ./server
printf '\x13\x05\x10\x00' > boot.bin
echo 'imul %rbx, %rax' > loop.s
mkdir -p llvm-project/llvm/lib/Target
cp -r "$1"/llvm/include llvm-project/llvm
cp -r "$1"/llvm/lib/Target/{X86,AArch64} llvm-project/llvm/lib/Target
ln -s llvm-project/llvm llvm
"#;

pub fn run(llvm: &Llvm, _full: bool) -> Result<()> {
    llvm::install(&["linux-perf", "patch"])?;
    let folder = tempfile::tempdir()?;
    let program = workspace::exegete_path()?;
    let others = std::env::var_os("PATH").unwrap_or_default();
    let path = std::env::join_paths(
        program
            .parent()
            .map(Path::to_owned)
            .into_iter()
            .chain(std::env::split_paths(&others)),
    )?;
    let shell = |script: &str| {
        let mut bash = Command::new("bash");
        bash.args(["-eo", "pipefail", "-c", script, "bash"])
            .arg(llvm.source());
        process::stdout(
            bash.current_dir(&folder)
                .env("HOME", folder.path())
                .env("PATH", &path),
        )
    };
    shell(SET_UP)?;

    let mut pages: Vec<_> = fs::read_dir(workspace::root().join("docs"))?
        .flatten()
        .map(|entry| entry.path())
        .collect();
    pages.retain(|page| page.extension().is_some_and(|extension| extension == "md"));
    pages.sort();
    let mut count = 0;
    for page in pages {
        for block in fs::read_to_string(&page)?.split("```sh\n").skip(1) {
            shell(block.split("```").next().unwrap_or_default())
                .with_context(|| page.display().to_string())?;
            count += 1;
        }
    }
    println!("{count} blocks of commands in the manual run");
    ensure!(count > 0, "the manual has no commands");
    Ok(())
}
