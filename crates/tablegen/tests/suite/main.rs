//! The front end, through its public API. The expected values are those of llvm-tblgen 22, except
//! where a test says that it fails.

mod dumps;
mod errors;
mod files;
mod limits;
mod mutations;
mod operators;
mod patterns;
mod reading;
mod recovery;
mod statements;

use exegete_tablegen::{Diagnostic, Options, Record, Records, load_text};

/// A small instruction set that uses every kind of statement.
const SAMPLE: &str = include_str!("sample.td");

fn try_load(source: &str) -> Result<Records, Diagnostic> {
    load_text("test.td", source, &Options::default())
}

fn load(source: &str) -> Records {
    try_load(source).unwrap_or_else(|error| panic!("{error}"))
}

/// The text of `Def.field`.
fn field(records: &Records, path: &str) -> String {
    let (def, field) = path.split_once('.').unwrap();
    records
        .require(def)
        .unwrap()
        .value(field)
        .unwrap()
        .to_string()
}

fn names(records: &Records) -> Vec<&str> {
    names_of(&records.defs())
}

fn names_of<'a>(defs: &[Record<'a>]) -> Vec<&'a str> {
    defs.iter().map(|def| def.name()).collect()
}

fn dump(records: &Records) -> String {
    let mut text = Vec::new();
    exegete_tablegen::write_records(records, &mut text).unwrap();
    String::from_utf8(text).unwrap()
}
