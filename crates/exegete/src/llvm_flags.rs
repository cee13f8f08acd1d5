//! LLVM's flag syntax, in which a long flag may have one dash.

use std::ffi::OsString;

/// Rewrites `-name` and `-name=value` with two dashes where `command` has such a long flag.
pub fn normalize(
    command: &clap::Command,
    arguments: impl IntoIterator<Item = OsString>,
) -> Vec<OsString> {
    let is_long = |name: &[u8]| {
        let mut longs = command.get_arguments().flat_map(|argument| {
            let aliases = argument.get_all_aliases().unwrap_or_default();
            argument.get_long().into_iter().chain(aliases)
        });
        name == b"help" || name == b"version" || longs.any(|long| long.as_bytes() == name)
    };
    let mut flags_ended = false;
    arguments
        .into_iter()
        .map(|argument| {
            flags_ended |= argument == "--";
            let flag = argument.as_encoded_bytes().strip_prefix(b"-");
            let name = flag.and_then(|flag| flag.split(|&byte| byte == b'=').next());
            if flags_ended || !name.is_some_and(is_long) {
                return argument;
            }
            let mut long = OsString::from("-");
            long.push(argument);
            long
        })
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_known_long_flags_gain_a_dash() {
        let command = clap::Command::new("tool").arg(clap::Arg::new("mode").long("mode"));
        let given = [
            "-mode=uops",
            "-mode",
            "--mode",
            "-Idir",
            "-1",
            "--",
            "-mode",
        ];
        let expected = [
            "--mode=uops",
            "--mode",
            "--mode",
            "-Idir",
            "-1",
            "--",
            "-mode",
        ];
        assert_eq!(normalize(&command, given.map(OsString::from)), expected);
    }
}
