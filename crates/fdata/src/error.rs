/// Why a profile cannot be read or merged. The caller adds the file's name.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Io(#[from] std::io::Error),
    #[error("line {line}: {cause}")]
    Syntax { line: usize, cause: String },
    #[error("{0}")]
    Incompatible(String),
}

/// Quotes the start of some input for a message.
pub(crate) fn quote(text: &[u8]) -> String {
    const SHOWN: usize = 60;
    let start = String::from_utf8_lossy(&text[..text.len().min(SHOWN)]);
    format!("{start:?}{}", if text.len() > SHOWN { "…" } else { "" })
}

/// The error for two profiles that differ in `what`.
pub(crate) fn mismatch(what: &str, earlier: &str, this: &str) -> Error {
    Error::Incompatible(format!("{what} is {this} here, and {earlier} elsewhere"))
}
