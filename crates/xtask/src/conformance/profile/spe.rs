//! Arm SPE packets against perf's decoder.

use std::fmt::Write;
use std::fs;
use std::process::Command;

use anyhow::Result;

use super::workloads::Program;
use super::{Suite, case, compare, emulate, recording};
use crate::process;

impl Suite<'_> {
    /// perf decodes the packets, and perf2bolt converts the branches that it finds.
    pub(super) fn spe(&self, program: &Program) -> Result<()> {
        const TIME_CONV: u32 = 79;
        const TIMESTAMP: u8 = 0x71;
        let event = recording::Event {
            fields: recording::ADDRESS,
            ..recording::CYCLES
        };
        let (mut packets, stacks) = emulate::read_back(program, event)?;
        packets.records.extend(recording::record(
            TIME_CONV,
            0,
            &recording::words(&[0, 1, 0]),
        ));
        // perf 6.1 reports only the branches that were mispredicted, and needs their times.
        let mut taken = Vec::new();
        for (&(from, to, _), time) in stacks.iter().step_by(64).flatten().zip(packets.time..) {
            taken.extend(recording::spe_branch((from, to, true), true, None));
            taken.pop();
            taken.extend([TIMESTAMP].into_iter().chain(time.to_le_bytes()));
        }
        let input = self.scratch.join("spe.data");
        fs::write(&input, packets.spe(&taken).file())?;
        // Past the record's header and the process, the first mapping has its address and its offset.
        let word = |index: usize| u64::from_le_bytes(packets.records.as_chunks().0[index]);
        let bias = word(2) - word(4);
        let decoded = process::text(
            Command::new("perf")
                .args(["script", "--itrace=b", "-F", "ip,addr", "-i"])
                .arg(&input),
        )?;
        let mut text = String::new();
        for line in decoded.lines() {
            let addresses = line
                .split_whitespace()
                .filter_map(|word| u64::from_str_radix(word, 16).ok());
            let [to, from] =
                Vec::from_iter(addresses.map(|address| address.wrapping_sub(bias)))[..]
            else {
                anyhow::bail!("perf script printed {line:?}");
            };
            writeln!(text, "B {from:x} {to:x} 1 1")?;
        }
        let aggregated = self.scratch.join("spe.txt");
        fs::write(&aggregated, text)?;
        let theirs = case(program, "SPE", &aggregated, &["-pa"], false).reference(self.llvm)?;
        let ours = self.convert(program, &[&input], "spe.fdata")?;
        println!(
            "{:<44} {}",
            format!("{}, SPE packets", program.name),
            compare::same_lines(&ours, &theirs.fdata)?
        );
        Ok(())
    }
}
